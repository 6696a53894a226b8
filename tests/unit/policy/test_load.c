#include "loading.h"

#include <stdio.h>
#include <sys/stat.h>

#include "dnsmoat/base/units.h"

static bool admits(const char *text)
{
    struct address address = test_address(text);
    return policy_admits(policy, &address);
}

static void an_empty_file_gives_the_defaults(void **state)
{
    (void)state;
    char text[ENDPOINT_TEXT_SIZE];
    load("");
    assert_int_equal(policy->listener_count, 1);
    assert_string_equal(endpoint_format(&policy->listeners[0].endpoint, text), "127.0.0.1:5300");
    assert_int_equal(policy->top->budget_bits, 8 * KIB);
    assert_int_equal(policy->total_budget_bits, 512 * KIB);
    assert_int_equal(policy->top->hold_score, 70);
    assert_null(policy->default_upstream);
    assert_true(admits("172.31.0.1") && admits("::1") && admits("fd00::1"));
    assert_false(admits("172.32.0.1") || admits("2001:db8::1"));
}

static void each_mistake_is_named_with_its_fix(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nlsiten ::1", "main.conf:2: 'lsiten' is not a directive; did you mean 'listen'?"},
        {"rate_limit 5", "did you mean 'rate-limit'?"},
        {"allow a.test type=A", "did you mean 'types='?"},
        {"allow a.test types=ANY", "'ANY' is not a type of record"},
        {"allow a.test types=A, AAAA", "no spaces"},
        {"allow a.test types=A,NS,MX,TXT,SRV,PTR,SOA,DS,AAAA", "limit of 8"},
        {"allow a.test until=01/02/2031", "not a date"},
        {"allow a.test ports=0", "'0' is not a port"},
        {"allow a.test country=UK", "GB"},
        {"allow a.test asn=1", "add 'geoip FILE'"},
        {UPSTREAMS "allow a.test via=mian", "main.conf:3: via=mian needs"},
        {"allow a.test b.test", "one name a line"},
        {"deny a.test lazy", "only allow takes options"},
        {"a.test lazy", "'allow a.test ...'"},
        {"intranet", "write 'allow intranet'"},
        {"*", "write 'allow *'"},
        {".", "write 'allow .'"},
        {"0.0.0.0 a.test", "hosts file"},
        {"https://a.test/", "write 'a.test'"},
        {"sinkhole a.test", "needs an address"},
        {"profile p {\ndefault sinkhole\n}", "main.conf:2: a sinkhole needs an address"},
        {"budget lots", "'lots' is not a size"},
        {"budget = 1KiB", "unexpected '='"},
        {"budget", "write: budget SIZE"},
        {"lease 0", "not a time from 1s"},
        {"hold-score 101", "from 0 to 100"},
        {"quarantine afetr=3", "did you mean 'after='?"},
        {"listen localhost", "in numbers"},
        {"listen ::1\nlisten [::1]:53", "already at main.conf:1"},
        {"listen ::1 netns=/x\nlisten ::1 netns=/x", "already at main.conf:1"},
        {"egress a;b", "a table"},
        {"egress moat flor=1m", "floor="},
        {"egress moat floor=0", "not a time from 1s"},
        {"listen ::1 profile=p", "needs a block 'profile p {'"},
        {"metrics 127.0.0.1", "address and a port"},
        {"upstream a 127.0.0.2#5353", "write '127.0.0.2:5353'"},
        {"upstream 127.0.0.2 127.0.0.3", "starts with a name"},
        {"upstream a trusted", "has no address"},
        {"upstream a 127.0.0.1:5300", "points at dnsmoat itself"},
        {"upstream a [::ffff:127.0.0.1]:5300", "points at dnsmoat itself"},
        {"upstream a 127.0.0.9\nlisten 0.0.0.0", "points at dnsmoat itself"},
        {"agent a 10.0.0.1\nagent b 10.0.0.1", "already agent 'a'"},
        {"agent a 10.0.0.0/8", "is a network"},
        {"profile p {", "main.conf:1: profile 'p' is not closed"},
        {"profile p { budget 0 }", "one directive a line"},
        {"profile p \"\" 10.0.0.0/8 {\n}", "'' is not an address or a network"},
        {"profile p {\nlisten ::1\n}", "move it out of profile 'p'"},
        {"profile p {\nprofile q {\n}\n}", "still open"},
        {"profile p 10.0.0.0/8 {\n}\nprofile q 10.1.0.0/8 {\n}", "already has profile 'p'"},
        {"}", "closes no profile"},
        {"rules my rules", "in quotes"},
        {"rules \"x", "not closed"},
        {"rules absent", "main.conf:1: cannot open absent"},
        {"include ./main.conf", "already being read"},
        {"preset ../main", "no preset is named"},
        {"on-event main.conf", "not executable"},
        {"state ~/x", "full path"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        assert_refused(cases[i][0], cases[i][1]);
        if (report.error_count != 1)
            fail_msg("%s", buffer_text(&report.errors));
    }
}

static void one_run_reports_every_error(void **state)
{
    (void)state;
    assert_refused("budget x\nalow a.test\nallow a.test via=x\n", "main.conf:3:");
    assert_int_equal(report.error_count, 3);
}

static void a_rule_file_holds_only_rules(void **state)
{
    (void)state;
    test_write_file("list", "a.test\nbudget 1MiB\nallow b.test via=inside\ninclude x\n}\n");
    assert_refused(UPSTREAMS "profile p {\nrules list\n}\n", "list:2: a rule file may hold only");
    assert_int_equal(report.error_count, 4);
}

static void an_untidy_rule_file_means_the_same(void **state)
{
    (void)state;
    test_write_file("my list", "\xef\xbb\xbf A.Test.\xc2\xa0\r\n\xe2\x80\x8b"
                               "ALLOW\ta.test#why\r\n"
                               "allow a.test TYPES=aaaa,a\r\nDeny\xc2\xa0\"bücher.test\"");
    load(UPSTREAMS "rules \"my list\"");
    assert_int_equal(report.warning_count, 0);
    assert_int_equal(policy->counts.rules[RULE_ALLOW], 1);
    assert_decides("", "a.test", "allow a.test");
    assert_decides("", "xn--bcher-kva.test", "deny xn--bcher-kva.test");
}

static void references_and_inheritance_ignore_order(void **state)
{
    (void)state;
    load("listen ::1 agent=one profile=p\nagent two 10.0.0.2 profile=p\n"
         "profile p {\nallow a.test via=inside asn=AS7,5 country=se ports=22\nhold-score off\n}\n"
         "budget 1\nbudget 2\nhold-score 5\nsearch test a.b.test\ngeoip db\n" UPSTREAMS);
    const struct profile *profile = profile_of("p");
    struct address address = test_address("10.0.0.2");
    assert_ptr_equal(policy->listeners[0].profile, profile);
    assert_ptr_equal(policy_agent_at(policy, &address)->profile, profile);
    assert_int_equal(profile->budget_bits, 16);
    assert_int_equal(profile->hold_score, SCORE_OFF);
    assert_int_equal(name_label_count(profile->search[0]), 3);
    assert_string_equal(policy->default_upstream->name, "main");
    const struct rule_options *options = match_at("p", "a.test", NOW).rule->options;
    assert_string_equal(options->upstream->name, "inside");
    assert_int_equal(options->asns[1], 7);
    assert_string_equal(options->countries[0], "SE");
    assert_int_equal(options->ports[0], 22);
}

static void the_longest_network_chooses_the_profile(void **state)
{
    (void)state;
    load("profile wide 10.0.0.0/8 {\n}\nprofile narrow 10.1.0.0/17 {\n}\nclients 10.0.0.0/8\n");
    static const char *const cases[][2] = {
        {"10.1.127.1", "narrow"}, {"10.1.128.1", "wide"}, {"11.0.0.1", ""}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct address address = test_address(cases[i][0]);
        assert_string_equal(policy_profile_at(policy, &address)->name, cases[i][1]);
    }
    assert_false(admits("127.0.0.1"));
}

static void paths_are_relative_to_their_file(void **state)
{
    (void)state;
    assert_int_equal(mkdir("sub", 0700), 0);
    test_write_file("sub/more", "rules list\nstate here\non-event list\n");
    test_write_file("sub/list", "a.test\n");
    assert_int_equal(chmod("sub/list", 0700), 0);
    load("include sub/more\n");
    assert_string_equal(policy->state, "sub/here");
    assert_contains(policy->on_event.text, "/sub/list");
    assert_string_equal(match_at("", "a.test", NOW).rule->place.file, "sub/list");
}

static void write_chain(int length, int copies)
{
    for (int i = 0; i <= length; i++) {
        char name[16];
        struct buffer text = {0};
        snprintf(name, sizeof(name), "%d", i);
        for (int j = 0; i < length && j < copies; j++)
            buffer_format(&text, "include %d\n", i + 1);
        test_write_file(name, buffer_text(&text));
        buffer_free(&text);
    }
}

static void includes_are_limited_in_depth_and_number(void **state)
{
    (void)state;
    write_chain(20, 1);
    assert_refused("include 0", "nested deeper");
    write_chain(12, 10);
    assert_refused("include 0", "more files than the limit");
}

static void system_means_the_nameservers_of_resolv_conf(void **state)
{
    (void)state;
    test_write_file("resolv.conf", "; x\nsearch a\nnameserver 127.0.0.7 # y\nnameserver ::1\n");
    load("upstream main system");
    assert_int_equal(policy->default_upstream->address_count, 2);
    assert_refused("upstream main system\nlisten 127.0.0.7", "points at dnsmoat itself");
    test_write_file("resolv.conf", "search a\n");
    assert_refused("upstream main system", "names no nameserver");
}

static void too_many_exact_rules_name_both_ways_out(void **state)
{
    (void)state;
    load(UPSTREAMS "prefetch 1\na.test\na.test\nallow b.test lazy\nallow c.test via=inside");
    assert_refused(UPSTREAMS "prefetch 1\na.test\nb.test", "'prefetch 2'");
    assert_contains(buffer_text(&report.errors), "'prefetch off'");
}

static void rules_without_an_upstream_warn_once(void **state)
{
    (void)state;
    load("upstream inside 127.0.0.3 trusted\na.test\n*.b.test\n");
    assert_int_equal(report.warning_count, 1);
    assert_int_equal(match_at("", "a.test", NOW).route, ROUTE_NONE);
}

static void any_mix_of_words_loads_or_is_refused_with_a_reason(void **state)
{
    (void)state;
    static const char *const words[] = {
        "\nallow",  "\ndeny", "\nprofile", "\nagent", "\nlisten", "\nupstream", "\nquarantine",
        "\nsearch", "\n}",    "\n",        "{",       "p",        "a.test",     "*",
        "\"\"",     "'",      "#",         "::1",     "via=p",    "profile=p",  "types=",
        "=",        "off",    "trusted",   "\xff",    "ü.test",   "@@||",       "://"};
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct buffer text = {0};
        for (int i = 0; i < 12; i++)
            buffer_format(&text, "%s ", words[test_random(&seed) % ARRAY_LENGTH(words)]);
        bool loaded = try_load(buffer_text(&text));
        assert_int_equal(loaded, report.error_count == 0);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POLICY_TEST(an_empty_file_gives_the_defaults),
        POLICY_TEST(each_mistake_is_named_with_its_fix),
        POLICY_TEST(one_run_reports_every_error),
        POLICY_TEST(a_rule_file_holds_only_rules),
        POLICY_TEST(an_untidy_rule_file_means_the_same),
        POLICY_TEST(references_and_inheritance_ignore_order),
        POLICY_TEST(the_longest_network_chooses_the_profile),
        POLICY_TEST(paths_are_relative_to_their_file),
        POLICY_TEST(includes_are_limited_in_depth_and_number),
        POLICY_TEST(system_means_the_nameservers_of_resolv_conf),
        POLICY_TEST(too_many_exact_rules_name_both_ways_out),
        POLICY_TEST(rules_without_an_upstream_warn_once),
        POLICY_TEST(any_mix_of_words_loads_or_is_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
