#include "../testing.h"

#include "dnsmoat/base/memory.h"
#include "dnsmoat/dns/protocol.h"

static void every_type_survives_formatting(void **state)
{
    (void)state;
    char text[MNEMONIC_SIZE];
    for (unsigned type = 0; type <= UINT16_MAX; type++) {
        uint16_t parsed = 0;
        assert_true(type_parse(type_format((uint16_t)type, text), &parsed));
        assert_int_equal(parsed, type);
    }
    assert_string_equal(type_format(TYPE_HTTPS, text), "HTTPS");
    assert_string_equal(type_format(65280, text), "TYPE65280");
}

static void types_parse_in_any_case_and_never_wrap(void **state)
{
    (void)state;
    static const char *const bad[] = {"", "1", "AA", "A ", "TYPE", "TYPE65537", "TYPE1x", "TYPE-1"};
    uint16_t type = 0;
    assert_true(type_parse("aaaa", &type));
    assert_int_equal(type, TYPE_AAAA);
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(type_parse(bad[i], &type));
}

static void meta_types_are_not_data(void **state)
{
    (void)state;
    assert_false(type_is_data(0));
    assert_false(type_is_data(TYPE_OPT));
    assert_false(type_is_data(TYPE_ANY));
    assert_true(type_is_data(TYPE_A));
    assert_true(type_is_data(256));
}

static void rcodes_without_a_name_are_numbered(void **state)
{
    (void)state;
    char text[MNEMONIC_SIZE];
    assert_null(rcode_format(RCODE_NONE, text));
    assert_string_equal(rcode_format(RCODE_NXDOMAIN, text), "NXDOMAIN");
    assert_string_equal(rcode_format(RCODE_BADVERS, text), "BADVERS");
    assert_string_equal(rcode_format(12, text), "RCODE12");
    assert_string_equal(rcode_format(23, text), "RCODE23");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_survives_formatting),
        cmocka_unit_test(types_parse_in_any_case_and_never_wrap),
        cmocka_unit_test(meta_types_are_not_data),
        cmocka_unit_test(rcodes_without_a_name_are_numbered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
