#include "../testing.h"

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/memory.h"

static void times_are_read_as_utc(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2024-02-29", "2024-02-29T00:00:00.000000Z"},
        {"2024-02-29 12:30", "2024-02-29T12:30:00.000000Z"},
        {"2024-02-29t12:30:05.1234567z", "2024-02-29T12:30:05.123456Z"},
        {"2024-03-01T01:00:00+05:30", "2024-02-29T19:30:00.000000Z"},
        {"2024-03-01T01:00-0800", "2024-03-01T09:00:00.000000Z"},
        {"1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500000Z"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        int64_t wall = 0;
        bool date_only = false;
        char text[TIME_TEXT_SIZE];
        assert_true(time_parse(cases[i][0], &wall, &date_only));
        assert_string_equal(time_format(wall, 6, text), cases[i][1]);
        assert_int_equal(date_only, i == 0);
    }
}

static void impossible_times_are_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "",
        "2023-02-29",
        "2024-00-10",
        "2024-01-00",
        "2024-1-1",
        "01/02/2024",
        "2024-01-01T",
        "2024-01-01T24:00",
        "2024-01-01T10:00:00.",
        "2024-01-01T10:00Zx",
        "2024-01-01T10:00+1",
        "2024-01-01T10:30.5",
    };
    int64_t wall = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        if (time_parse(bad[i], &wall, NULL))
            fail_msg("accepted %s", bad[i]);
    }
}

static void fewer_decimals_cut_and_do_not_round(void **state)
{
    (void)state;
    char text[TIME_TEXT_SIZE];
    assert_string_equal(time_format(DAY - 1, 0, text), "1970-01-01T23:59:59Z");
    assert_string_equal(time_format(DAY - 1, 3, text), "1970-01-01T23:59:59.999Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_utc),
        cmocka_unit_test(impossible_times_are_refused),
        cmocka_unit_test(fewer_decimals_cut_and_do_not_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
