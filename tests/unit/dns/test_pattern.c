#include "../testing.h"

#include "dnsmoat/dns/pattern.h"

static void spellings_of_a_pattern_mean_the_same(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},
        {"*.Example.com", "*.example.com"},
        {".example.com.", ".example.com"},
        {"_sip._tcp.a_b.test", "_sip._tcp.a_b.test"},
        {"*.BÜCHER.test.", "*.xn--bcher-kva.test"},
        {"_x.bu\xcc\x88"
         "cher.test",
         "_x.xn--bcher-kva.test"},
        {"faß.de", "xn--fa-hia.de"},
        {"例え。テスト", "xn--r8jz45g.xn--zckzah"},
        {"r3---sn.a.test", "r3---sn.a.test"},
        {"a\\046b.test", "a\\046b.test"},
        {"1.2.0.192.in-addr.arpa", "1.2.0.192.in-addr.arpa"},
        {"*", "*"},
        {".", "."},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct pattern pattern;
        struct error error;
        char text[PATTERN_TEXT_SIZE];
        if (!pattern_parse(&pattern, cases[i][0], &error))
            fail_msg("%s", error.text);
        assert_string_equal(pattern_format(pattern.name.wire, pattern.scope, text), cases[i][1]);
    }
}

static void what_is_no_pattern_is_told_what_to_be(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"https://me@a.test:8443/x?y", "write 'a.test'"},
        {"a.test/path", "write 'a.test'"},
        {"git@a.test:me/x.git", "write 'a.test'"},
        {"*.a.test:443", "write '*.a.test'"},
        {"192.0.2.1", "is an address"},
        {"10.0.0.0/8", "is an address"},
        {"192.0.2.1:53", "is an address"},
        {"2001:db8::1", "is an address"},
        {"api.*.a.test", "write '*.a.test'"},
        {"api-*.a.test", "write '*.a.test'"},
        {"**.a.test", "write '.a.test'"},
        {"a.test,b.test", "one name a line"},
        {"@@||a.test^", "write 'allow .a.test'"},
        {"a\\.test", "cannot hold"},
        {"a..test", "empty label"},
        {"..", "empty label"},
        {"", "empty"},
        {"b\xfc"
         "cher.test",
         "not UTF-8"},
        {"a.＊.test", "cannot hold"},
        {"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.test", "too long"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct pattern pattern;
        struct error error;
        if (pattern_parse(&pattern, cases[i][0], &error))
            fail_msg("%s was accepted", cases[i][0]);
        assert_contains(error.text, cases[i][1]);
    }
}

static bool covers(const char *text, const char *name)
{
    struct pattern pattern;
    struct error error;
    assert_true(pattern_parse(&pattern, text, &error));
    struct name parsed = test_name(name);
    return pattern_covers(&pattern, parsed.wire);
}

static void patterns_cover_whole_labels(void **state)
{
    (void)state;
    assert_true(covers("a.test", "a.test"));
    assert_false(covers("a.test", "b.a.test"));
    assert_false(covers("*.a.test", "a.test"));
    assert_true(covers("*.a.test", "c.b.a.test"));
    assert_true(covers(".a.test", "a.test"));
    assert_false(covers(".a.test", "x\\001a.test"));
}

static void a_typed_name_keeps_its_case_and_bytes(void **state)
{
    (void)state;
    struct name name;
    struct error error;
    char text[NAME_TEXT_SIZE];
    assert_true(name_parse_typed(&name, "A+b\\000.Test.", &error));
    assert_string_equal(name_format(name.wire, text), "A+b\\000.Test");
    assert_true(name_parse_typed(&name, "bücher.test", &error));
    assert_string_equal(name_format(name.wire, text), "xn--bcher-kva.test");
    assert_false(name_parse_typed(&name, "https://a.test/", &error));
}

static void a_written_pattern_reads_back_the_same(void **state)
{
    (void)state;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        struct name name = test_name("x.a.test");
        name.wire[1] = (uint8_t)byte;
        name_lower(&name);
        struct pattern pattern;
        struct error error;
        char text[PATTERN_TEXT_SIZE];
        assert_true(pattern_parse(&pattern, pattern_format(name.wire, SCOPE_EXACT, text), &error));
        assert_int_equal(pattern.scope, SCOPE_EXACT);
        assert_true(name_equal(pattern.name.wire, name.wire));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_written_pattern_reads_back_the_same),
        cmocka_unit_test(spellings_of_a_pattern_mean_the_same),
        cmocka_unit_test(what_is_no_pattern_is_told_what_to_be),
        cmocka_unit_test(patterns_cover_whole_labels),
        cmocka_unit_test(a_typed_name_keeps_its_case_and_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
