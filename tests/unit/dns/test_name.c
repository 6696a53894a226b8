#include "../testing.h"

#include <stdlib.h>

#include "dnsmoat/base/memory.h"

static void text_becomes_wire_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {".", ""},
        {"A.b", "\1A\1b"},
        {"a.b.", "\1a\1b"},
        {"a\\.b\\255\\\\", "\5a.b\377\\"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct name name = test_name(cases[i][0]);
        assert_string_equal(name.wire, cases[i][1]);
        assert_int_equal(name.length, strlen(cases[i][1]) + 1);
    }
}

static void malformed_text_is_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {"",    "..",  ".a",    "a..b", "a..",
                                      "a\\", "\\1", "\\25x", "\\256"};
    struct name name;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(name_parse(&name, bad[i]));
}

static void the_length_limits_are_exact(void **state)
{
    (void)state;
    struct name name;
    for (int over = 0; over <= 1; over++) {
        char *label = memory_format("%0*d", 63 + over, 0);
        char *whole = memory_format("%063d.%063d.%063d.%0*d", 0, 0, 0, 61 + over, 0);
        assert_int_equal(name_parse(&name, label), !over);
        assert_int_equal(name_parse(&name, whole), !over);
        if (!over)
            assert_false(name_join(&name, (const uint8_t *)"\1a", 2, name.wire));
        free(label);
        free(whole);
    }
}

static void any_name_survives_formatting(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct name name = test_name(".");
        for (uint64_t labels = test_random(&seed) % 12; labels > 0; labels--) {
            uint8_t label[1 + NAME_LABEL_LIMIT] = {1 + test_random(&seed) % NAME_LABEL_LIMIT};
            for (size_t i = 1; i <= label[0]; i++)
                label[i] = (uint8_t)test_random(&seed);
            name_join(&name, label, 1U + label[0], name.wire);
        }
        char text[NAME_TEXT_SIZE];
        struct name again = test_name(name_format(name.wire, text));
        assert_true(name_equal(name.wire, again.wire));
        assert_null(strpbrk(text, " \"'<>;\33\n"));
    }
}

static void reading_refuses_pointers_and_cut_names(void **state)
{
    (void)state;
    struct name name;
    struct reader whole = reader_over("\1a\0x", 4);
    assert_true(name_read(&name, &whole));
    assert_int_equal(whole.position, 3);
    struct reader cut = reader_over("\1a", 2);
    assert_false(name_read(&name, &cut));
    const uint8_t pointer[256] = {0xc0, 0x0c};
    struct reader compressed = reader_over(pointer, sizeof(pointer));
    assert_false(name_read(&name, &compressed));
}

static void only_ascii_letters_are_lowered(void **state)
{
    (void)state;
    struct name name = test_name("@AZ[.\\196");
    name_lower(&name);
    assert_string_equal(name.wire, "\4@az[\1\304");
}

static void a_suffix_is_made_of_whole_labels(void **state)
{
    (void)state;
    struct name suffix = test_name("b.c");
    struct name below = test_name("a.b.c");
    struct name lookalike = test_name("a\\001b.c");
    assert_ptr_equal(name_find_suffix(below.wire, suffix.wire), below.wire + 2);
    assert_ptr_equal(name_find_suffix(suffix.wire, suffix.wire), suffix.wire);
    assert_null(name_find_suffix(lookalike.wire, suffix.wire));
    assert_null(name_find_suffix(suffix.wire, below.wire));
    uint8_t offsets[NAME_LABELS_LIMIT + 1];
    assert_int_equal(name_offsets(lookalike.wire, offsets), 2);
    assert_memory_equal(offsets, "\0\4\6", 3);
}

static void reverse_names_are_made_and_recognized(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"192.0.20.1", "1.20.0.192.in-addr.arpa"},
        {"fd00::1a", "a.1.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.d.f.ip6.arpa"},
    };
    static const char *const others[] = {"256.in-addr.arpa", "1.1.1.1.1.in-addr.arpa",
                                         "x.in-addr.arpa", "ab.ip6.arpa", "1.arpa"};
    struct name name;
    char text[NAME_TEXT_SIZE];
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct address address = test_address(cases[i][0]);
        name_reverse(&name, &address);
        assert_string_equal(name_format(name.wire, text), cases[i][1]);
        assert_true(name_is_reverse(name.wire));
        assert_true(name_is_reverse(name_parent(name.wire)));
    }
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++) {
        name = test_name(others[i]);
        assert_false(name_is_reverse(name.wire));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_becomes_wire_form),
        cmocka_unit_test(malformed_text_is_refused),
        cmocka_unit_test(the_length_limits_are_exact),
        cmocka_unit_test(any_name_survives_formatting),
        cmocka_unit_test(reading_refuses_pointers_and_cut_names),
        cmocka_unit_test(only_ascii_letters_are_lowered),
        cmocka_unit_test(a_suffix_is_made_of_whole_labels),
        cmocka_unit_test(reverse_names_are_made_and_recognized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
