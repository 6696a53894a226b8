/* A resolv.conf and, after the byte 0x1c, what replaces it: as the daemon and `doctor` read them.
 */
#include <stdlib.h>

#include "../../src/cli/inside/resolv_conf.h"
#include "dnsmoat/policy/policy.h"
#include "fuzz.h"

static char *write_next(struct reader *input)
{
    struct reader text = take_until(input, 0x1c);
    return scratch_write("resolv.conf", text.data, text.size);
}

static void check_upstream(const struct upstream *upstream)
{
    CHECK(upstream->address_count >= 2 && upstream->address_count <= UPSTREAM_ADDRESS_LIMIT);
    struct endpoint written_last;
    bool is_kept = false;
    CHECK(endpoint_parse(&written_last, "192.0.2.2", DNS_PORT));
    for (size_t i = 0; i < upstream->address_count; i++) {
        CHECK(!address_is_wildcard(&upstream->addresses[i].address));
        for (size_t j = 0; j < i; j++)
            CHECK(!endpoint_equal(&upstream->addresses[i], &upstream->addresses[j]));
        is_kept |= endpoint_equal(&upstream->addresses[i], &written_last);
    }
    CHECK(is_kept);
}

void fuzz_resolv_conf(struct reader input, const char *format)
{
    static const char text[] = "listen 127.0.0.1\nupstream main 192.0.2.1 system 192.0.2.2\n";
    (void)format;
    char *configuration = scratch_write("resolving.conf", text, strlen(text));
    char *path = write_next(&input);
    struct resolv_conf conf;
    resolv_conf_read(&conf, path);
    CHECK(strpbrk(conf.search, "\r\n") == NULL);
    free(conf.search);

    struct report report = {0};
    struct policy *policy = policy_load(
        &(struct policy_sources){.file = configuration, .resolv_conf = path}, FUZZ_WALL, &report);
    check_report(&report, policy != NULL);
    if (policy != NULL) {
        check_upstream(policy->upstreams);
        free(write_next(&input));
        report = (struct report){0};
        bool has_changed = policy_follow_system(policy, 0, &report);
        check_report(&report, has_changed || report.error_count == 0);
        check_upstream(policy->upstreams);
    }
    policy_free(policy);
    free(path);
    free(configuration);
}
