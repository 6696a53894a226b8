#include "../testing.h"

#include "dnsmoat/base/distance.h"
#include "dnsmoat/dns/likeness.h"
#include "dnsmoat/dns/pattern.h"

static struct likeness *examine(struct domains *domains, const uint8_t *name)
{
    static const char *const allowed[] = {
        "pypi.org", "files.pythonhosted.org",  "github.com", "github.io",
        "go.dev",   "assets.s3.amazonaws.com", "bbc.co.uk",  "internal",
    };
    struct likeness *likeness = likeness_create(domains, name);
    for (size_t i = 0; i < ARRAY_LENGTH(allowed); i++) {
        struct name trusted = test_name(allowed[i]);
        likeness_offer(likeness, trusted.wire);
    }
    return likeness;
}

static void near_misses_are_told_from_honest_names(void **state)
{
    static const struct {
        const char *name;
        enum likeness_kind kind;
        const char *resembles;
    } cases[] = {
        {"pypl.org", LIKENESS_CHARACTERS, "pypi.org"},
        {"api.g1thub.com", LIKENESS_CHARACTERS, "github.io"},
        {"руpi.org", LIKENESS_CHARACTERS, "pypi.org"},
        {"pythönhosted.org", LIKENESS_CHARACTERS, "files.pythonhosted.org"},
        {"pypɨ.org", LIKENESS_CHARACTERS, "pypi.org"},
        {"assets.s3.arnazonaws.com", LIKENESS_CHARACTERS, "assets.s3.amazonaws.com"},
        {"gihtub.com", LIKENESS_SPELLING, "github.com"},
        {"pypii.org", LIKENESS_SPELLING, "pypi.org"},
        {"pytonhostd.org", LIKENESS_SPELLING, "files.pythonhosted.org"},
        {"asets.s3.amazonaws.com", LIKENESS_SPELLING, "assets.s3.amazonaws.com"},
        {"pypi.com", LIKENESS_ENDING, "pypi.org"},
        {"www.bbc.com", LIKENESS_ENDING, "bbc.co.uk"},
        {"pypi.org.evil.net", LIKENESS_EMBEDDED, "pypi.org"},
        {"pypi-org.evil.net", LIKENESS_EMBEDDED, "pypi.org"},
        {"pypi-mirror.net", LIKENESS_EMBEDDED, "pypi.org"},
        {"wwwgithub.com", LIKENESS_EMBEDDED, "github.com"},
        {"api.github.com", LIKENESS_NONE, NULL},
        {"gitlab.com", LIKENESS_NONE, NULL},
        {"cargo.dev", LIKENESS_NONE, NULL},
        {"abc.co.uk", LIKENESS_NONE, NULL},
        {"files.example.org", LIKENESS_NONE, NULL},
        {"中文网站.org", LIKENESS_NONE, NULL},
        {"xn--.org", LIKENESS_NONE, NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct name name;
        struct name trusted;
        struct error error;
        char text[NAME_TEXT_SIZE];
        assert_true(name_parse_typed(&name, cases[i].name, &error));
        struct likeness *likeness = examine(*state, name.wire);
        enum likeness_kind kind = likeness_result(likeness, &trusted);
        likeness_free(likeness);
        if (kind != cases[i].kind)
            fail_msg("%s is of kind %d", cases[i].name, kind);
        if (kind != LIKENESS_NONE)
            assert_string_equal(name_format(trusted.wire, text), cases[i].resembles);
    }
}

static void punycode_is_decoded_whether_or_not_it_is_near_anything(void **state)
{
    struct name name = test_name("xn--80ak6aa92e.com");
    struct likeness *likeness = examine(*state, name.wire);
    assert_string_equal(likeness_unicode(likeness), "аррӏе.com");
    assert_string_equal(likeness_reads_as(likeness), "apple.com");
    likeness_free(likeness);
}

static void any_name_is_no_near_miss_of_itself(void **state)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 2000; round++) {
        struct name name = test_name("org");
        for (size_t labels = 1 + test_random(&seed) % 5; labels > 0; labels--) {
            uint8_t label[NAME_LABEL_LIMIT + 1] = {1 + test_random(&seed) % 63, 'x', 'n', '-', '-'};
            for (size_t i = round % 2 != 0 ? 5 : 1; i <= label[0]; i++)
                label[i] = round % 3 != 0 ? 'a' + test_random(&seed) % 26 : test_random(&seed);
            struct name longer;
            if (name_join(&longer, label, label[0] + 1U, name.wire))
                name = longer;
        }
        name_lower(&name);
        struct likeness *likeness = likeness_create(*state, name.wire);
        likeness_offer(likeness, name.wire);
        assert_int_equal(likeness_result(likeness, &name), LIKENESS_NONE);
        likeness_free(likeness);
    }
}

static void the_distance_counts_a_swap_once_and_stops_at_its_limit(void **state)
{
    (void)state;
    assert_int_equal(edit_distance("kitten", 6, "SITTING", 7, 9), 3);
    assert_int_equal(edit_distance("kitten", 6, "sitting", 7, 1), 2);
    assert_int_equal(edit_distance("abcd", 4, "badc", 4, 2), 2);
    assert_int_equal(edit_distance("", 0, "ab", 2, 9), 2);
}

static int load_domains(void **state)
{
    struct error error;
    *state = domains_create(&error);
    return *state == NULL;
}

static int free_domains(void **state)
{
    domains_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(near_misses_are_told_from_honest_names),
        cmocka_unit_test(punycode_is_decoded_whether_or_not_it_is_near_anything),
        cmocka_unit_test(any_name_is_no_near_miss_of_itself),
        cmocka_unit_test(the_distance_counts_a_swap_once_and_stops_at_its_limit),
    };
    return cmocka_run_group_tests(tests, load_domains, free_domains);
}
