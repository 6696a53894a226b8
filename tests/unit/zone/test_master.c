#include "zones.h"

#include <sys/stat.h>

/* What is written after ZONE_HEAD, and a record that must result. */
static const char *const readings[][2] = {
    {"WWW IN 1h30m A 192.0.2.1", "www.example. 5400 A 192.0.2.1"},
    {"a 7 in a 192.0.2.1 ; note\n\tAAAA ::1", "a.example. 7 AAAA ::1"},
    {"$TTL 0\na A 192.0.2.1", "a.example. 0 A 192.0.2.1"},
    {"$TTL 9\na 2 TXT x\nb TXT y", "b.example. 9 TXT y"},
    {"a 9 A 192.0.2.1\na 4 A 192.0.2.2", "a.example. 4 A 192.0.2.1"},
    {"a 9 CNAME b\nA 4 CNAME B.example.", "a.example. 4 CNAME b.example."},
    {"$ORIGIN sub\na CNAME @", "a.sub.example. 300 CNAME sub.example."},
    {"a\\.b\\. MX ( 10 ; first\n\n mail )", "a\\.b\\..example. 300 MX 10 mail.example."},
    {"b\xc3\xbc"
     "cher CNAME m\xc3\xbc.test.",
     "xn--bcher-kva.example. 300 CNAME xn--m-eha.test."},
    {"a TXT \"x; (y\"\"\\\"\\000\" z \"\"", "a.example. 300 TXT \"x; (y\" \"\\\"\\000\" z \"\""},
    {"_s._tcp SRV 0 1 65535 a", "_s._tcp.example. 300 SRV 0 1 65535 a.example."},
    {"a CAA 0 issue \"ca.test; x\"", "a.example. 300 CAA 0 issue \"ca.test; x\""},
    {"a CAA 0 issue \"\"", "a.example. 300 CAA \\# 7 00056973737565"},
    {"a NAPTR 1 2 u sip \"!a!b!\" .", "a.example. 300 NAPTR 1 2 u sip \"!a!b!\" ."},
    {"a URI 1 2 \"https://a.test/\"", "a.example. 300 URI 1 2 \"https://a.test/\""},
    {"a HINFO \"a b\" c", "a.example. 300 HINFO \"a b\" c"},
    {"a SSHFP 4 2 ( ab CD\n ef )", "a.example. 300 SSHFP 4 2 abcdef"},
    {"a TLSA 3 1 1 abcd", "a.example. 300 TLSA 3 1 1 abcd"},
    {"a DS 1 RSASHA256 2 abcd", "a.example. 300 DS 1 8 2 abcd"},
    {"a DNSKEY 257 3 13 YWJj ZGVm", "a.example. 300 DNSKEY 257 3 13 YWJjZGVm"},
    {"a CERT PKIX 1 8 YWJj", "a.example. 300 CERT 1 1 8 YWJj"},
    {"a CNAME b\n NSEC b CNAME TYPE999", "a.example. 300 NSEC b.example. CNAME TYPE999"},
    {"a NSEC3 1 0 0 - 2vptu5timamqttgl4luu9kg21e0aor3s A",
     "a.example. 300 NSEC3 1 0 0 - 2vptu5timamqttgl4luu9kg21e0aor3s A"},
    {"@ NSEC3PARAM 1 0 5 AB", "example. 300 NSEC3PARAM 1 0 5 ab"},
    {"a RRSIG A 8 2 9 20300101000000 5 1 @ YWJj",
     "a.example. 300 RRSIG A 8 2 9 20300101000000 5 1 example. YWJj"},
    {"a LOC 52 22 23.5 N 4 W -2m 25m",
     "a.example. 300 LOC \\# 16 002316138b3cf20c7f244600009895b8"},
    {"a APL 1:192.0.2.0/24 !1:10.0.0.0/8", "a.example. 300 APL 1:192.0.2.0/24 !1:10.0.0.0/8"},
    {"a EUI48 00-00-5E-00-53-2a", "a.example. 300 EUI48 00-00-5e-00-53-2a"},
    {"a HTTPS 0 b", "a.example. 300 HTTPS 0 b.example."},
    {"a HTTPS 1 . port=\"8\" alpn=h2,h3", "a.example. 300 HTTPS 1 . alpn=h2,h3 port=8"},
    /* RFC 9460, appendix D.2. */
    {"a SVCB 1 . alpn=\"f\\\\\\\\oo\\\\,bar,h2\"",
     "a.example. 300 SVCB \\# 19 0001000001000c08665c6f6f2c626172026832"},
    {"a CLASS1 TYPE1 \\# 4 c000 0201", "a.example. 300 A 192.0.2.1"},
    {"a TYPE65280 \\# 2 abcd", "a.example. 300 TYPE65280 \\# 2 abcd"},
    {"a TYPE65280 \\# 0", "a.example. 300 TYPE65280 \\# 0"},
    {"$GENERATE 1-9/4 h$ 5 IN A 10.0.0.${10}", "h9.example. 5 A 10.0.0.19"},
    {"$GENERATE 26-26 h${-1,3} TXT ${0,0,o}-${0,4,x}-${0,0,X}-$$-\\$",
     "h025.example. 300 TXT 32-001a-1A-$-$"},
    {"$GENERATE 26-26 ${0,7,n} MX \"$ m$\"", "a.1.0.0.example. 300 MX 26 m26.example."},
    {"$GENERATE 1-1 a TXT \"\\\"x $\\\"\"", "a.example. 300 TXT \"x 1\""},
    {"a TXT x\n$GENERATE 1-1 b TXT y\n TXT z", "a.example. 300 TXT z"},
};

/* What is written after ZONE_HEAD, and so from line 3, and part of its error. */
static const char *const mistakes[][2] = {
    {"hello world", "z:3: \"world\" is not a record type"},
    {"hello", "z:3: the record has no type"},
    {"# note", "z:3: \"#\": a comment"},
    {"$TTL abc", "z:3: \"abc\" is not a time"},
    {"$TTL", "z:3: $TTL needs a value"},
    {"$TTL 1 2", "z:3: unexpected \"2\""},
    {"$TTL 500ms", "z:3: \"500ms\""},
    {"$ORIGIN a. b.", "z:3: unexpected \"b.\""},
    {"$WHAT 1", "z:3: $WHAT is not"},
    {"a 2147483648 A 192.0.2.1", "z:3: \"2147483648\""},
    {"a 9999w A 192.0.2.1", "z:3: \"9999w\""},
    {"a -1 A 192.0.2.1", "z:3: \"-1\""},
    {"a CH A 192.0.2.1", "z:3: the class is CH"},
    {"a CLASS65537 A 192.0.2.1", "z:3: the class is CLASS65537"},
    {"a TYPE65537 192.0.2.1", "z:3: \"TYPE65537\""},
    {"a OPT \\# 0", "z:3: a zone cannot hold"},
    {"a A", "z:3: this A record has 0 of its 1"},
    {"a A 192.0.2.256", "z:3: \"192.0.2.256\""},
    {"a A 192.0.2", "z:3: \"192.0.2\""},
    {"a A 192.0.2.1 # note", "z:3: unexpected \"#\""},
    {"a AAAA 192.0.2.1", "z:3: \"192.0.2.1\""},
    {"a CNAME 192.0.2.1", "takes a name here"},
    {"a CNAME \"b\"", "z:3: \"b\": write a name without quotes"},
    {"a..b A 192.0.2.1", "z:3: \"a..b\" is not a name"},
    {"a MX 65536 b", "z:3: \"65536\""},
    {"a MX -1 b", "z:3: \"-1\""},
    {"a MX 10", "z:3: this MX record has 1 of its 2"},
    {"\n; note\na SRV ( 1\n 2\n 70000\n b )", "z:7: \"70000\""},
    {"@ SOA ns admin 4294967296 2 3 4 5", "z:3: \"4294967296\""},
    {"@ SOA ns admin 1 4294967296 3 4 5", "z:3: \"4294967296\""},
    {"a CAA 256 issue x", "z:3: \"256\""},
    {"a DS 1 264 2 ab", "z:3: \"264\""},
    {"a DS 1 8 2 abc", "odd number of digits"},
    {"a DS 1 8 2 zz", "z:3: \"zz\""},
    {"a TLSA 259 1 1 ab", "z:3: \"259\""},
    {"a DNSKEY 257 3 13 Y!Jj", "z:3: \"Y!Jj\""},
    {"a NSEC b A BOGUS", "z:3: \"BOGUS\""},
    {"a RRSIG A 8 2 9 20300231000000 5 1 @ YWJj", "z:3: \"20300231000000\""},
    {"a LOC 91 N 4 E 0m", "z:3: \"91 N"},
    {"a LOC 52 N 4 E 0m 1 1 1 junk", "z:3: unexpected \"junk\""},
    {"a APL 1:192.0.2.0/280", "z:3: \"1:192.0.2.0/280\""},
    {"a HTTPS 1 . port=65536", "z:3: \"65536\""},
    {"a HTTPS 1 . key65539=ab", "z:3:"},
    {"a HTTPS 1 . mandatory=key65539 port=1", "z:3:"},
    {"a HTTPS 1 . port=1 port=2", "z:3:"},
    {"a HTTPS 1 . mandatory=port", "z:3:"},
    {"a HTTPS 1 . ipv4hint=::1", "z:3:"},
    {"a HTTPS 1 . alpn=h2 junk", "z:3: \"alpn=h2 junk\""},
    {"a TXT \"\\256\"", "bad escape"},
    {"a TXT x\\", "bad escape"},
    {"a TXT \"open\nb TXT \"x\"", "z:3: the quote"},
    {"a TXT ( x\nb A 192.0.2.1\n", "z:3: the \"(\" on this line is not closed"},
    {"a TXT ( x\nb TXT ( y )", "z:3: the \"(\" on this line is not closed"},
    {"a TXT x )", "z:3: a \")\" with no"},
    {"a TYPE65280 abcd", "\\# LENGTH HEX"},
    {"a A \\# 4 c00002", "z:3: the length is given as 4, but 3"},
    {"a A \\# 5 c000020100", "z:3: the data does not make"},
    {"a CNAME \\# 0", "z:3: the data does not make"},
    {"a MX \\# 4 0001c00e", "z:3: the data does not make"},
    {"a A 192.0.2.1\nb.other. A 192.0.2.1", "z:4: b.other is outside the zone example"},
    {"a CNAME b\n\na A 192.0.2.1", "z:5: a.example has a CNAME beside other data"},
    {"@ CNAME b", "z:3: example has a CNAME beside other data"},
    {"a CNAME b\na CNAME c", "z:4: a.example has a second CNAME"},
    {"a DNAME b\na DNAME c", "z:4: a.example has a second DNAME"},
    {"@ SOA ns admin 2 2 3 4 5", "z:3: a second SOA"},
    {"a SOA ns admin 1 2 3 4 5", "z:3: the SOA record is for a.example"},
    {"$INCLUDE missing", "z:3: cannot open missing"},
    {"$INCLUDE z", "is there a loop?"},
    {"$GENERATE 2-1 a TXT $", "z:3: \"2-1\" is not a rising range"},
    {"$GENERATE 1-2/0 a TXT $", "z:3: \"1-2/0\""},
    {"$GENERATE 1-4294967297 a TXT $", "z:3: \"1-4294967297\""},
    {"$GENERATE 0-2000000000 a$ TXT x", "z:3: the range 0-2000000000 is past the limit"},
    {"$GENERATE 1-2 a${0,1,q} TXT x", "z:3: \"${0,1,q}\""},
    {"$GENERATE 1-2 a${0 TXT x", "z:3: \"${0\""},
    {"$GENERATE 1-2 a TXT ${2147483647}", "z:3: 1 with its offset"},
    {"$GENERATE 250-260 a$ A 10.0.0.$", "z:3: \"10.0.0.256\""},
    {"$GENERATE 1-300 a TXT ${0,250}", "z:3: the TXT records of a.example take"},
};

static void records_mean_what_they_say(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(readings); i++) {
        char *text = memory_format(ZONE_HEAD "%s\n", readings[i][0]);
        struct zone *zone = load_good(text, NULL);
        assert_holds(zone, readings[i][1]);
        zone_free(zone);
        free(text);
    }
}

static void each_mistake_is_an_error_on_its_own_line(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(mistakes); i++) {
        char *text = memory_format(ZONE_HEAD "%s\n", mistakes[i][0]);
        assert_refused(text, NULL, mistakes[i][1]);
        free(text);
    }
}

static void overlong_names_and_strings_are_refused(void **state)
{
    (void)state;
    char *name = memory_format(ZONE_HEAD "a CNAME %063d.%063d.%063d.%060d", 0, 0, 0, 0);
    assert_refused(name, NULL, "longer than 255 bytes with the origin");
    char *string = memory_format(ZONE_HEAD "a TXT %0256d", 0);
    assert_refused(string, NULL, "z:3: a string of 256 bytes");
    free(name);
    free(string);
}

static void a_byte_order_mark_is_no_part_of_a_name(void **state)
{
    (void)state;
    struct zone *zone = load_good("\xef\xbb\xbf"
                                  "a 1 A 192.0.2.1\r\nb TXT x\r\n",
                                  "example");
    assert_holds(zone, "a.example. 1 A 192.0.2.1");
    assert_holds(zone, "b.example. 1 TXT x");
    zone_free(zone);
}

static void the_apex_comes_from_the_option_the_soa_or_the_first_origin(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a A 192.0.2.1", "Example"},
        {"$ORIGIN example.\na A 192.0.2.1", NULL},
        {"a.example. 60 A 192.0.2.1\nExample. SOA ns admin 1 2 3 4 5", NULL},
        {"$TTL 60\n$ORIGIN .\nexample SOA . . 1 2 3 4 5\na.example A 192.0.2.1", NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct zone *zone = load_good(cases[i][0], cases[i][1]);
        assert_string_equal(zone_apex(zone), "\7example");
        assert_int_equal(zone_soa(zone)->type, TYPE_SOA);
        assert_holds(zone, "a.example. 60 A 192.0.2.1");
        zone_free(zone);
    }
}

static void an_unknown_origin_is_asked_for(void **state)
{
    (void)state;
    assert_refused("a A 192.0.2.1", NULL, "origin=");
    assert_refused("a.example. A 192.0.2.1", NULL, "origin=");
    assert_refused("$ORIGIN example\na A 192.0.2.1", NULL, "z:1: \"example\" is relative");
    assert_refused("", NULL, "origin=");
    assert_refused(ZONE_HEAD, "other", "z:2: the SOA record is for example, but the zone is other");
    assert_refused(" A 192.0.2.1", "example", "z:1: the line is indented");
}

static void a_soa_without_a_ttl_makes_its_minimum_the_default(void **state)
{
    (void)state;
    struct zone *zone = load_good("@ SOA . . 1 2 3 4 5\na 9 TXT x\nb TXT y", "example");
    assert_holds(zone, "b.example. 5 TXT y");
    zone_free(zone);
}

static void an_include_is_beside_its_file_and_keeps_its_origin_to_itself(void **state)
{
    (void)state;
    assert_int_equal(mkdir("a b", 0700), 0);
    test_write_file("a b/one", "x TXT one\n$INCLUDE two\n$ORIGIN deep\ny TXT one\n");
    test_write_file("a b/two", " TXT two\n");
    struct zone *zone = load_good(ZONE_HEAD "$INCLUDE \"a b/one\" sub\n TXT after\nz TXT z", NULL);
    assert_holds(zone, "x.sub.example. 300 TXT two");
    assert_holds(zone, "y.deep.sub.example. 300 TXT one");
    assert_holds(zone, "example. 300 TXT after");
    assert_holds(zone, "z.example. 300 TXT z");
    zone_free(zone);

    test_write_file("a b/two", "\nother. TXT two\n");
    assert_refused(ZONE_HEAD "$INCLUDE \"a b/one\"", NULL, "a b/two:2: other is outside");
}

static void includes_cannot_multiply_without_end(void **state)
{
    (void)state;
    for (int i = 0; i < 15; i++) {
        char *path = memory_format("f%d", i);
        char *text = memory_format("$INCLUDE f%d\n$INCLUDE f%d\n", i + 1, i + 1);
        test_write_file(path, i < 14 ? text : "");
        free(path);
        free(text);
    }
    assert_refused(ZONE_HEAD "$INCLUDE f0", NULL, "10000 in all");
}

static void duplicates_count_once(void **state)
{
    (void)state;
    struct zone *zone = load_good(ZONE_HEAD "$GENERATE 1-50 a A 192.0.2.1\n" ZONE_HEAD, NULL);
    assert_int_equal(zone_record_count(zone), 2);
    zone_free(zone);
}

static void likely_mistakes_are_warned_of(void **state)
{
    (void)state;
    struct report report = {0};
    struct zone *zone = load_text(
        "a CNAME b.my.test\nd DNAME x.\ne.d TXT x\nn NS g.n\ng.n A 192.0.2.1", "my.test", &report);
    assert_non_null(zone);
    assert_contains(report.warnings.data, "z:1: warning: \"b.my.test\" has no final dot");
    assert_contains(report.warnings.data, "z:3: warning: e.d.my.test is hidden by the DNAME");
    assert_int_equal(report.warning_count, 2);
    zone_free(zone);
    report_free(&report);
}

static void fields_too_large_for_ldns_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *start;
        const char *repeated;
        size_t count;
        const char *message;
    } cases[] = {
        {"NSEC b", " A", 100000, "more types than the limit"},
        {"CSYNC 1 1", " A", 100000, "more types than the limit"},
        {"DNSKEY 256 3 8 ", "AAAA", 21847, "longer than 65535 bytes"},
        {"HTTPS 1 . key9=", "a", 65540, "the limit for a parameter"},
        {"HTTPS 1 . ipv6hint=::1", ",::1", 4097, "the limit for a parameter"},
        {"HTTPS 1 . key3=", "65537", 1, "not a number from 0 to 65535"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct buffer text = {0};
        buffer_format(&text, ZONE_HEAD "a %s", cases[i].start);
        for (size_t j = 0; j < cases[i].count; j++)
            buffer_add(&text, cases[i].repeated);
        assert_refused(text.data, NULL, cases[i].message);
        buffer_free(&text);
    }
}

static void damaged_text_gives_a_zone_or_an_error(void **state)
{
    (void)state;
    static const char alphabet[] = "\"\\()$;{}=,.-@# \n09a";
    uint64_t seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        char *text = memory_format(ZONE_HEAD "%s\n", readings[round % ARRAY_LENGTH(readings)][0]);
        size_t head = strlen(ZONE_HEAD);
        for (size_t edits = 1 + round % 2; edits > 0; edits--) {
            size_t at = head + test_random(&seed) % (strlen(text) - head);
            text[at] = alphabet[test_random(&seed) % strlen(alphabet)];
        }
        struct report report = {0};
        struct zone *zone = load_text(text, NULL, &report);
        assert_true((zone == NULL) == (report.error_count > 0));
        zone_free(zone);
        report_free(&report);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_mean_what_they_say),
        cmocka_unit_test(each_mistake_is_an_error_on_its_own_line),
        cmocka_unit_test(overlong_names_and_strings_are_refused),
        cmocka_unit_test(a_byte_order_mark_is_no_part_of_a_name),
        cmocka_unit_test(the_apex_comes_from_the_option_the_soa_or_the_first_origin),
        cmocka_unit_test(an_unknown_origin_is_asked_for),
        cmocka_unit_test(a_soa_without_a_ttl_makes_its_minimum_the_default),
        cmocka_unit_test(an_include_is_beside_its_file_and_keeps_its_origin_to_itself),
        cmocka_unit_test(includes_cannot_multiply_without_end),
        cmocka_unit_test(duplicates_count_once),
        cmocka_unit_test(likely_mistakes_are_warned_of),
        cmocka_unit_test(fields_too_large_for_ldns_are_refused),
        cmocka_unit_test(damaged_text_gives_a_zone_or_an_error),
    };
    return cmocka_run_group_tests(tests, test_enter_scratch, test_leave_scratch);
}
