#include "dnsmoat/remedy/offer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "dnsmoat/base/units.h"
#include "dnsmoat/event/lookup.h"
#include "dnsmoat/learn/families.h"
#include "dnsmoat/policy/policy.h"

static const struct type_set address_types = {{TYPE_A, TYPE_AAAA}, 2};

enum denial_cause denial_cause_of(const struct query_event *event)
{
    struct name name = *event->asked;
    name_lower(&name);
    if (lookup_is_harmless(name.wire, event->type))
        return DENIAL_NONE;
    /* NODATA refuses an IPv6 address alone, and the program has those of IPv4. */
    if (event->verdict == VERDICT_BAD_ANSWER)
        return event->is_only_private && event->rcode != RCODE_NOERROR ? DENIAL_PRIVATE
                                                                       : DENIAL_FINAL;
    if (event->lacks_type) {
        /* A rule that leaves out one family of addresses means it. */
        bool has_no_address = event->type == TYPE_A && event->matched != NULL &&
                              !type_set_has(&event->matched->options->types, TYPE_AAAA);
        return type_needs_listing(event->type) || has_no_address ? DENIAL_TYPE : DENIAL_NONE;
    }
    switch (event->is_audited ? event->would : event->verdict) {
    case VERDICT_DENIED:
    case VERDICT_SINKHOLED:
        return event->rule == NULL || event->is_audited ? DENIAL_UNLISTED : DENIAL_FINAL;
    case VERDICT_HELD:
        return DENIAL_HELD;
    case VERDICT_OVER_BUDGET:
        return DENIAL_OVER_BUDGET;
    default:
        return DENIAL_NONE;
    }
}

bool offer_add_port(struct offer *offer, uint16_t port)
{
    size_t at = 0;
    while (at < offer->port_count && offer->ports[at] < port)
        at++;
    if (port_is_dns(port) || (at < offer->port_count && offer->ports[at] == port))
        return true;
    if (offer->port_count == OFFER_PORT_LIMIT)
        return false;
    memmove(&offer->ports[at + 1], &offer->ports[at], (offer->port_count++ - at) * sizeof(port));
    offer->ports[at] = port;
    return true;
}

/* False if the list is full. */
static bool add_types(struct offer *offer, const struct type_set *types)
{
    bool fit = true;
    for (size_t i = 0; i < types->count; i++)
        fit &= type_set_add(&offer->types, types->types[i]);
    return fit;
}

uint64_t upload_limit_raised(uint64_t limit)
{
    return SMALLER(limit * UPLOAD_FACTOR, UPLOAD_SIZE_LIMIT);
}

void size_write(struct buffer *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; unit + 1 < ARRAY_LENGTH(units) && bytes % KIB == 0; unit++)
        bytes /= KIB;
    buffer_format(out, "%" PRIu64 "%s", bytes, units[unit]);
}

/* A later `allow` replaces the earlier one whole: an option left out would be a check lifted. */
static void keep_options(struct offer *offer, const struct rule *rule, const char *default_upstream)
{
    const struct rule_options *options = rule->options;
    struct buffer kept = {0};
    const struct upstream *upstream = options->upstream;
    if (upstream != NULL && upstream->address_count > 0 &&
        strcmp(upstream->name, default_upstream) != 0)
        buffer_format(&kept, " via=%s", upstream->name);
    char time[TIME_TEXT_SIZE];
    if (options->until != TIME_NEVER)
        buffer_format(&kept, " until=%s", time_format(options->until, 0, time));
    for (size_t i = 0; i < options->asn_count; i++)
        buffer_format(&kept, "%s%" PRIu32, i == 0 ? " asn=" : ",", options->asns[i]);
    for (size_t i = 0; i < options->country_count; i++)
        buffer_format(&kept, "%s%s", i == 0 ? " country=" : ",", options->countries[i]);
    offer->kept_options = kept.data;
    offer->replaces_rule |= rule->scope == SCOPE_EXACT;
    offer->types = options->types;
    offer->admits_private = options->admits_private;
    /* A name that could not have its lease needs none once it is prefetched. */
    offer->lazy =
        options->lazy && offer->cause != DENIAL_HELD && offer->cause != DENIAL_OVER_BUDGET;
    for (size_t i = 0; i < options->port_count; i++)
        offer_add_port(offer, options->ports[i]);
    offer->unchecked = options->unchecked;
    offer->upload_limit = options->upload_limit;
}

/*
 * A service's name has no addresses, so a line for it helps only with a type; and not under
 * "invalid", where `doctor` asks for one in order to be denied.
 */
static void offer_own_name(struct offer *offer)
{
    const uint8_t *name = offer->name.wire;
    bool serves = offer->needs_type && name_find_suffix(name, (const uint8_t *)"\7invalid") == NULL;
    if (offer->name.length > 1 && name_is_plain(name) && (name[1] != '_' || serves))
        offer->pattern = (struct pattern){.name = offer->name, .scope = SCOPE_EXACT};
}

void offer_for_lookup(struct offer *offer, const struct denied_lookup *lookup,
                      const char *default_upstream)
{
    offer->cause = lookup->cause;
    offer->needs_type = lookup->types.count > 0;
    name_set(&offer->name, lookup->name);
    if (lookup->cause > DENIAL_FINAL)
        offer_own_name(offer);
    if (offer->pattern.scope == 0)
        return;
    if (lookup->matched != NULL)
        keep_options(offer, lookup->matched, default_upstream);
    if (lookup->name[1] == '_' && !offer->replaces_rule)
        offer->types.count = 0;
    else if (lookup->matched == NULL || (lookup->cause == DENIAL_TYPE && !offer->needs_type))
        add_types(offer, &address_types);
    offer->admits_private |= lookup->cause == DENIAL_PRIVATE;
    if (!add_types(offer, &lookup->types))
        offer->pattern.scope = 0;
}

void offer_for_connection(struct offer *offer, const struct connection_event *event,
                          bool needs_names, const char *default_upstream)
{
    const struct rule *rule = event->matched;
    enum remedy remedy = event->remedy;
    if (port_is_dns(event->port) || remedy == REMEDY_NONE || remedy == REMEDY_HOST_PORT ||
        remedy == REMEDY_UPLOAD_LIMIT)
        return;
    if (event->name != NULL)
        name_set(&offer->name, event->name);
    if (rule == NULL || remedy == REMEDY_ALLOW) {
        offer->cause = rule == NULL ? DENIAL_UNLISTED : DENIAL_HELD;
        offer_own_name(offer);
    } else {
        /* The user wrote the pattern, and pattern_format writes no quote. */
        offer->cause = DENIAL_OPTION;
        name_set(&offer->pattern.name, rule->name);
        offer->pattern.scope = rule->scope;
        offer->replaces_rule = true;
    }
    if (offer->pattern.scope == 0)
        return;
    if (rule != NULL)
        keep_options(offer, rule, default_upstream);
    else
        offer->types = address_types;
    if (rule == NULL &&
        (event->verdict == VERDICT_WRONG_PORT || event->port == 80 || event->port == 443)) {
        /* These are what an approval opens, and a rule with no ports=. */
        offer_add_port(offer, 80);
        offer_add_port(offer, 443);
    }
    offer->unchecked |=
        remedy == REMEDY_UNCHECKED ||
        (needs_names && (event->protocol == PROTOCOL_UDP || event->needs_unchecked));
    if (remedy == REMEDY_RULE_UPLOAD)
        offer->upload_limit = upload_limit_raised(offer->upload_limit);
    port_set_add(&offer->refused, event->port, &(struct error){0});
    if (!offer_add_port(offer, event->port))
        offer_free(offer);
}

void offer_merge(struct offer *into, const struct offer *from)
{
    for (size_t i = 0; i < from->port_count; i++)
        offer_add_port(into, from->ports[i]);
    for (size_t i = 0; i < from->refused.count; i++)
        port_set_add(&into->refused, from->refused.ports[i], &(struct error){0});
    add_types(into, &from->types);
    if (into->cause != from->cause)
        into->cause = DENIAL_OPTION;
    into->needs_type |= from->needs_type;
    into->replaces_rule |= from->replaces_rule;
    into->admits_private |= from->admits_private;
    into->lazy &= from->lazy;
    into->unchecked |= from->unchecked;
    into->upload_limit = LARGER(into->upload_limit, from->upload_limit);
    if (into->kept_options == NULL && from->kept_options != NULL)
        into->kept_options = memory_text(from->kept_options);
}

void offer_free(struct offer *offer)
{
    free(offer->kept_options);
    *offer = (struct offer){0};
}

void offer_write_options(const struct offer *offer, struct buffer *line)
{
    struct buffer others = {0};
    const struct type_set *types = &offer->types;
    bool are_addresses =
        types->count == 2 && type_set_has(types, TYPE_A) && type_set_has(types, TYPE_AAAA);
    for (size_t i = 0; !are_addresses && i < types->count; i++) {
        char type[MNEMONIC_SIZE];
        buffer_format(&others, "%s%s", i == 0 ? " types=" : ",",
                      type_format(types->types[i], type));
    }
    buffer_format(&others, "%s%s%s", offer->kept_options != NULL ? offer->kept_options : "",
                  offer->admits_private ? " private" : "", offer->lazy ? " lazy" : "");
    if (offer->upload_limit > 0) {
        buffer_add(&others, " upload=");
        size_write(&others, offer->upload_limit);
    }
    if (offer->unchecked)
        buffer_add(&others, " unchecked");
    bool are_web = offer->port_count == 2 && offer->ports[0] == 80 && offer->ports[1] == 443;
    /* A line with no option at all does not replace one that has some. */
    bool needs_option = offer->replaces_rule && others.length == 0;
    for (size_t i = 0; (!are_web || needs_option) && i < offer->port_count; i++)
        buffer_format(line, "%s%u", i == 0 ? " ports=" : ",", offer->ports[i]);
    buffer_add(line, buffer_text(&others));
    buffer_free(&others);
}
