/* Rules, the upstreams that they route to, and the result of matching a name against them. */
#pragma once

#include "dnsmoat/base/address.h"
#include "dnsmoat/base/ports.h"
#include "dnsmoat/base/report.h"
#include "dnsmoat/dns/pattern.h"
#include "dnsmoat/zone/zone.h"

enum {
    UPSTREAM_NAME_SIZE = 32,
    UPSTREAM_HOST_SIZE = 254,
    UPSTREAM_ADDRESS_LIMIT = 8,
    RULE_TYPE_LIMIT = 8,
    RULE_TEXT_SIZE = PATTERN_TEXT_SIZE + 16,
};

struct upstream {
    char name[UPSTREAM_NAME_SIZE];
    struct endpoint addresses[UPSTREAM_ADDRESS_LIMIT];
    size_t address_count;
    bool trusted;
    struct place place;
    /* With `system`: where resolv.conf's addresses begin, and those that were written after it. */
    bool has_system;
    size_t system_first;
    struct endpoint after_system[UPSTREAM_ADDRESS_LIMIT];
    size_t after_system_count;
    /* Over TLS: the name in its certificate, and the PEM text of ca=. Otherwise "" and NULL. */
    char host[UPSTREAM_HOST_SIZE];
    const char *authorities;
    uint64_t authorities_hash;
};

static inline bool upstream_has_addresses_of(const struct upstream *upstream,
                                             const struct upstream *other)
{
    bool same = upstream->address_count == other->address_count;
    for (size_t i = 0; same && i < upstream->address_count; i++)
        same = endpoint_equal(&upstream->addresses[i], &other->addresses[i]);
    return same;
}

static inline bool upstream_has_tls(const struct upstream *upstream)
{
    return upstream->host[0] != '\0';
}

/* In the order in which they win a tie. */
enum rule_action {
    RULE_DENY,
    RULE_SINKHOLE,
    RULE_LOCAL, /* a zone's apex and all below it, or one name of a hosts file */
    RULE_ALLOW,
};

/* Ascending and without repeats; unused places are zero. */
struct type_set {
    uint16_t types[RULE_TYPE_LIMIT];
    uint16_t count;
};

static inline bool type_set_has(const struct type_set *set, uint16_t type)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->types[i] == type)
            return true;
    }
    return false;
}

/* False if there is no room for it. */
static inline bool type_set_add(struct type_set *set, uint16_t type)
{
    if (type_set_has(set, type) || set->count == RULE_TYPE_LIMIT)
        return type_set_has(set, type);
    size_t at = set->count++;
    for (; at > 0 && set->types[at - 1] > type; at--)
        set->types[at] = set->types[at - 1];
    set->types[at] = type;
    return true;
}

struct rule_options {
    struct type_set types;
    const struct upstream *upstream; /* via=, else the default route; NULL if there is none */
    int64_t until; /* the first wall time at which the rule is dead, or TIME_NEVER */
    const uint32_t *asns;
    size_t asn_count;
    const char (*countries)[3]; /* upper case */
    size_t country_count;
    const uint16_t *ports;
    size_t port_count;
    uint64_t upload_limit; /* bytes for each agent, refilled in a day; 0: off */
    bool admits_private;
    bool lazy;
    bool keeps_cnames;
    bool unchecked; /* bytes with no name may pass by address */
};

static inline bool ports_contain(const uint16_t *ports, size_t count, uint16_t port)
{
    for (size_t i = 0; i < count; i++) {
        if (ports[i] == port)
            return true;
    }
    return false;
}

struct rule {
    const uint8_t *name; /* lower case; of a glob, with its stars, as in struct pattern */
    enum rule_action action : 8;
    enum pattern_scope scope : 8;
    struct place place;
    union {
        const struct rule_options *options; /* RULE_ALLOW */
        const struct zone *zone;            /* RULE_LOCAL */
    };
};

/* The name that all of a rule's names end in: its own, or a glob's parent. */
static inline const uint8_t *rule_suffix(const struct rule *rule)
{
    return pattern_suffix(rule->name, rule->scope);
}

/* NULL unless it is an `allow`. */
static inline const struct rule_options *rule_options_of(const struct rule *rule)
{
    return rule != NULL && rule->action == RULE_ALLOW ? rule->options : NULL;
}

struct port_list {
    const uint16_t *ports;
    size_t count;
};

/* Local names, and approvals outside any rule, have no options and get the web's ports. */
static inline struct port_list rule_ports(const struct rule_options *options)
{
    static const uint16_t web[] = {80, 443};
    return options != NULL ? (struct port_list){options->ports, options->port_count}
                           : (struct port_list){web, 2};
}

/* How an allowed name gets its answer. */
enum route {
    ROUTE_NONE,       /* not an `allow`, or there is no upstream */
    ROUTE_PREFETCHED, /* on the mirror's own clock */
    ROUTE_LEASED,     /* paid for from the budget */
    ROUTE_TRUSTED,    /* on demand, outside the bound */
    ROUTE_AUDITED,    /* the same, for what only audit mode answers; no rule has it */
};

struct match {
    const struct rule *rule; /* NULL: the name is unlisted */
    bool exact;              /* the name is the rule's own, not one below it or under a glob */
    enum route route;
    bool above_allowed; /* with no rule: a live `allow` or a local name lies below this name */
};

/* "allow *.example.com", "deny example.net", "zone corp.internal", "hosts db.corp". */
const char *rule_format(const struct rule *rule, char text[RULE_TEXT_SIZE]);
