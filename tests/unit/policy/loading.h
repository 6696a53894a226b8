/* Loads a policy from text in a scratch folder, for the tests of this module. */
#pragma once

#include "../testing.h"

#include "dnsmoat/policy/policy.h"

#define NOW (INT64_C(1893456000) * SECOND) /* 2030-01-01 */
#define UPSTREAMS "upstream inside 127.0.0.3 trusted\nupstream main 127.0.0.2\n"
#define ZONE_START "$ORIGIN corp.test.\n$TTL 60\n@ SOA ns root 1 1 1 1 1\n@ NS ns\nns A 10.0.0.1\n"
#define POLICY_TEST(name)                                                                          \
    cmocka_unit_test_setup_teardown(name, test_enter_scratch, unload_and_leave)

static struct policy *policy;
static struct report report;

static inline void unload(void)
{
    policy_free(policy);
    policy = NULL;
    report_free(&report);
}

static inline int unload_and_leave(void **state)
{
    unload();
    return test_leave_scratch(state);
}

static inline bool try_load(const char *text)
{
    unload();
    test_write_file("main.conf", text);
    struct policy_sources sources = {.file = "main.conf", .resolv_conf = "resolv.conf"};
    policy = policy_load(&sources, NOW, &report);
    return policy != NULL;
}

static inline void load(const char *text)
{
    if (!try_load(text))
        fail_msg("%s", buffer_text(&report.errors));
}

static inline void assert_refused(const char *text, const char *error)
{
    if (try_load(text))
        fail_msg("accepted: %.200s", text);
    assert_contains(buffer_text(&report.errors), error);
}

static inline const struct profile *profile_of(const char *name)
{
    return name[0] == '\0' ? policy->top : policy_profile_named(policy, name);
}

static inline struct match match_at(const char *profile, const char *name, int64_t wall)
{
    struct name parsed = test_name(name);
    return policy_match(policy, profile_of(profile), parsed.wire, TYPE_A, wall);
}

/* `expected` is a rule as text, "above" or "unlisted". */
static inline void assert_decides(const char *profile, const char *name, const char *expected)
{
    char text[RULE_TEXT_SIZE];
    struct match match = match_at(profile, name, NOW);
    const char *none = match.above_allowed ? "above" : "unlisted";
    assert_string_equal(match.rule != NULL ? rule_format(match.rule, text) : none, expected);
}
