#include "../testing.h"

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/units.h"

static void a_number_is_digits_up_to_the_limit(void **state)
{
    (void)state;
    uint64_t value = 0;
    assert_true(number_parse("18446744073709551615", UINT64_MAX, &value));
    assert_int_equal(value, UINT64_MAX);
    assert_false(number_parse("18446744073709551616", UINT64_MAX, &value));
    assert_false(number_parse("7", 5, &value));
    static const char *const bad[] = {"", "256", "-1", "+1", " 1", "1 ", "0x1", "1.0"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(number_parse(bad[i], 255, &value));
}

static void sizes_take_binary_and_decimal_units(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},      {"512B", 512}, {"1.5KiB", 1536},
                {"2kB", 2000}, {"1m", MIB},   {"3G", 3 * GIB}};
    static const char *const bad[] = {"", "K", "-1", "1.", "1X", "1K1", "1e3", "99999999999T"};
    uint64_t bytes = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        assert_true(size_parse(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(size_parse(bad[i], &bytes));
}

static void durations_add_up_their_parts(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t duration;
    } good[] = {{"90", 90 * SECOND},
                {"500ms", SECOND / 2},
                {"1h30m", 90 * MINUTE},
                {"0.1s", SECOND / 10},
                {"2W", 14 * DAY}};
    static const char *const bad[] = {"", "h", "-1s", "1h30", "1y", "36526d", "99999999999999"};
    int64_t duration = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        assert_true(duration_parse(good[i].text, &duration));
        assert_int_equal(duration, good[i].duration);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(duration_parse(bad[i], &duration));
}

static void amounts_are_written_in_their_largest_units(void **state)
{
    (void)state;
    char text[UNIT_TEXT_SIZE];
    assert_string_equal(size_format(1023, text), "1023 B");
    assert_string_equal(size_format(1536, text), "1.5 KiB");
    assert_string_equal(size_format(GIB, text), "1 GiB");
    assert_string_equal(duration_format(-SECOND, text), "0s");
    assert_string_equal(duration_format(20 * MILLISECOND, text), "20ms");
    assert_string_equal(duration_format(90 * MINUTE + SECOND, text), "1h30m");
    assert_string_equal(duration_format(30 * DAY, text), "30d");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_digits_up_to_the_limit),
        cmocka_unit_test(sizes_take_binary_and_decimal_units),
        cmocka_unit_test(durations_add_up_their_parts),
        cmocka_unit_test(amounts_are_written_in_their_largest_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
