#include "addresses.h"

#include "../endpoints.h"
#include "../reach.h"
#include "dnsmoat/base/lines.h"

static bool is_among(const struct endpoint *endpoint, const struct endpoint *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (endpoint_equal(&list[i], endpoint))
            return true;
    }
    return false;
}

static bool add_address(struct upstream *upstream, struct endpoint endpoint, struct report *report)
{
    char text[ENDPOINT_TEXT_SIZE];
    if (address_is_wildcard(&endpoint.address) ||
        address_classify(&endpoint.address) == ADDRESS_MULTICAST)
        return report_error(report, upstream->place,
                            "%s is not one server's address; write the resolver's own",
                            endpoint_format(&endpoint, text));
    if (is_among(&endpoint, upstream->addresses, upstream->address_count))
        return true;
    if (upstream->address_count == UPSTREAM_ADDRESS_LIMIT)
        return report_error(report, upstream->place,
                            "upstream '%s' has more addresses than the limit of %d", upstream->name,
                            UPSTREAM_ADDRESS_LIMIT);
    upstream->addresses[upstream->address_count++] = endpoint;
    return true;
}

/* resolv.conf may name it too for now, and it must stay when that ends. */
bool upstream_add_address(struct upstream *upstream, struct endpoint endpoint,
                          struct report *report)
{
    if (!add_address(upstream, endpoint, report))
        return false;
    if (upstream->has_system &&
        !is_among(&endpoint, upstream->after_system, upstream->after_system_count))
        upstream->after_system[upstream->after_system_count++] = endpoint;
    return true;
}

bool upstream_add_system(struct upstream *upstream, const char *resolv_conf, struct report *report)
{
    struct lines lines;
    /* Early in a boot it is often missing or empty. */
    if (!lines_open(&lines, resolv_conf, upstream->place, report)) {
        report->passing_count++;
        return false;
    }
    upstream->has_system = true;
    upstream->system_first = upstream->address_count;
    size_t errors = report->error_count;
    char *line = NULL;
    while (report->error_count == errors && (line = lines_next(&lines)) != NULL) {
        char *rest = NULL;
        const char *keyword = strtok_r(line, " \t", &rest);
        if (keyword == NULL || strcmp(keyword, "nameserver") != 0)
            continue;
        const char *value = strtok_r(NULL, " \t#;", &rest);
        struct endpoint endpoint;
        if (value != NULL && endpoints_parse(&endpoint, value, DNS_PORT))
            add_address(upstream, endpoint, report);
        else
            report_warning(report, lines.place, "nameserver '%s' is not an address and is ignored",
                           value != NULL ? value : "");
    }
    lines_close(&lines);
    bool good = report->error_count == errors;
    report->passing_count += good && upstream->address_count == 0;
    return good && (upstream->address_count > 0 ||
                    report_error(report, upstream->place,
                                 "%s names no nameserver; write 'upstream %s ADDRESS'", resolv_conf,
                                 upstream->name));
}

bool upstream_check_for_loop(const struct policy *policy, const struct upstream *upstream,
                             struct report *report)
{
    char target[ENDPOINT_TEXT_SIZE];
    char own[ENDPOINT_TEXT_SIZE];
    for (size_t i = 0; i < upstream->address_count; i++) {
        for (size_t j = 0; j < policy->listener_count; j++) {
            const struct endpoint *listener = &policy->listeners[j].endpoint;
            if (policy->listeners[j].netns == NULL &&
                reach_leads_to(policy->index, &upstream->addresses[i], listener))
                return report_error(report, upstream->place,
                                    "upstream '%s' points at dnsmoat itself: %s reaches 'listen "
                                    "%s'; write the address of another resolver",
                                    upstream->name,
                                    endpoint_format(&upstream->addresses[i], target),
                                    endpoint_format(listener, own));
        }
    }
    return true;
}

const char *policy_resolv_conf(const struct policy *policy)
{
    return policy->index->resolv_conf;
}

bool policy_follow_system(struct policy *policy, size_t position, struct report *report)
{
    struct upstream *old = &policy->index->upstreams[position];
    if (!old->has_system)
        return false;
    struct upstream new = *old;
    new.address_count = old->system_first;
    bool good = upstream_add_system(&new, policy->index->resolv_conf, report);
    for (size_t i = 0; good && i < old->after_system_count; i++)
        good = add_address(&new, old->after_system[i], report);
    if (!good || !upstream_check_for_loop(policy, &new, report))
        return false;
    bool differs = !upstream_has_addresses_of(&new, old);
    *old = new;
    return differs;
}
