#include "../testing.h"

#include "dnsmoat/base/buffer.h"

static void formatted_text_of_any_length_is_kept_whole(void **state)
{
    (void)state;
    for (int width = 1; width < 300; width++) {
        struct buffer buffer = {0};
        assert_string_equal(buffer_text(&buffer), "");
        buffer_add(&buffer, "x");
        buffer_format(&buffer, "%*d", width, 7);
        assert_int_equal(buffer.length, 1 + width);
        assert_string_equal(buffer.data + width, "7");
        buffer_free(&buffer);
    }
}

static void only_visible_characters_reach_a_terminal(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"b\303\274cher \360\237\230\200", "b\303\274cher \360\237\230\200"},
        {"\33[2J\n\177", "\\027[2J\\010\\127"},
        {"\302\233", "\\194\\155"},                   /* a C1 control */
        {"\342\200\217", "\\226\\128\\143"},          /* a right-to-left mark */
        {"\300\257", "\\192\\175"},                   /* overlong */
        {"\355\240\200", "\\237\\160\\128"},          /* a surrogate */
        {"\364\220\200\200", "\\244\\144\\128\\128"}, /* past Unicode */
        {"\342\200", "\\226\\128"},                   /* cut short */
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct buffer buffer = {0};
        buffer_add_printable(&buffer, cases[i][0]);
        assert_string_equal(buffer.data, cases[i][1]);
        buffer_free(&buffer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formatted_text_of_any_length_is_kept_whole),
        cmocka_unit_test(only_visible_characters_reach_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
