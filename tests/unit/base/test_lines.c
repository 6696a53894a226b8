#include "../testing.h"

#include <stdlib.h>

#include "dnsmoat/base/lines.h"

/* `expected` has each line as "NUMBER:TEXT|", then any errors. */
static void assert_reads(const void *bytes, size_t size, const char *expected)
{
    struct report report = {0};
    struct buffer seen = {0};
    struct lines lines;
    test_write_bytes("f", bytes, size);
    if (lines_open(&lines, "f", (struct place){0}, &report)) {
        for (const char *line = NULL; (line = lines_next(&lines)) != NULL;)
            buffer_format(&seen, "%u:%s|", lines.place.line, line);
        assert_null(lines_next(&lines));
        lines_close(&lines);
    }
    buffer_add(&seen, buffer_text(&report.errors));
    if (report.error_count > 0)
        seen.data[SMALLER(seen.length, strlen(expected))] = '\0';
    assert_string_equal(seen.data, expected);
    buffer_free(&seen);
    report_free(&report);
}

#define ASSERT_READS(text, expected) assert_reads(text, sizeof(text) - 1, expected)

static void every_line_ending_counts_once(void **state)
{
    (void)state;
    ASSERT_READS("a\nb\r\nc\r\rd", "1:a|2:b|3:c|4:|5:d|");
    ASSERT_READS("\n", "1:|");
    ASSERT_READS("a\r", "1:a|");
    assert_reads("", 0, "");
}

static void byte_order_marks_choose_the_encoding(void **state)
{
    (void)state;
    ASSERT_READS("\357\273\277a\n\357\273\277b", "1:a|2:b|");
    ASSERT_READS("\377\376a\0\r\0\n\0\374\0", "1:a|2:\303\274|");
    ASSERT_READS("\376\377\0a\0\n\0b", "1:a|2:b|");
}

static void what_is_not_text_is_an_error(void **state)
{
    (void)state;
    ASSERT_READS("a\nb\0c\n", "1:a|f:2: a NUL byte");
    ASSERT_READS("\377\376a\0b", "f: the file is neither UTF-8 nor whole UTF-16");
    ASSERT_READS("\377a", "f: the file is neither UTF-8 nor whole UTF-16");
}

static void an_overlong_line_is_refused_and_not_split(void **state)
{
    (void)state;
    char *line = memory_zeroed(LINES_LINE_LIMIT + 1, 1);
    memset(line, 'a', LINES_LINE_LIMIT + 1);
    assert_reads(line, LINES_LINE_LIMIT + 1, "f:1: the line is longer than the limit");
    free(line);
}

static void a_file_that_cannot_be_opened_is_reported_where_it_was_named(void **state)
{
    (void)state;
    struct report report = {0};
    struct lines lines;
    assert_false(lines_open(&lines, "missing", (struct place){"conf", 3}, &report));
    assert_false(lines_open(&lines, ".", (struct place){"conf", 4}, &report));
    assert_contains(report.errors.data, "conf:3: cannot open missing");
    assert_contains(report.errors.data, "conf:4: . is a folder");
    report_free(&report);
}

static void paths_are_relative_to_their_file(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"a/b", "c", "a/c"}, {"/b", "c", "/c"}, {"b", "c", "c"},
        {"a/b", "/c", "/c"}, {NULL, "c", "c"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *path = path_beside(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
        free(path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_ending_counts_once),
        cmocka_unit_test(byte_order_marks_choose_the_encoding),
        cmocka_unit_test(what_is_not_text_is_an_error),
        cmocka_unit_test(an_overlong_line_is_refused_and_not_split),
        cmocka_unit_test(a_file_that_cannot_be_opened_is_reported_where_it_was_named),
        cmocka_unit_test(paths_are_relative_to_their_file),
    };
    return cmocka_run_group_tests(tests, test_enter_scratch, test_leave_scratch);
}
