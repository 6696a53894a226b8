#include "../../../src/daemon/events.h"
#include "../../../src/daemon/hook_event.h"
#include "../testing.h"

static void assert_text_becomes(const char *text, const char *expected)
{
    struct notice notice;
    notice_init(&notice, NOTICE_ALERT, "high-score", 0, "10.0.0.1", NULL);
    text_copy(notice.text, sizeof(notice.text), text);
    struct buffer line = {0};
    struct buffer ending = {0};
    hook_event_write(&notice, &line);
    buffer_format(&ending, "\"text\":\"%s\"}\n", expected);
    assert_string_equal(strstr(line.data, "\"text\""), ending.data);
    buffer_free(&line);
    buffer_free(&ending);
}

static void names_and_addresses_in_a_text_are_defanged_and_numbers_are_not(void **state)
{
    (void)state;
    assert_text_becomes("", "");
    assert_text_becomes("41 of a.b.com, about 1.2 kB", "41 of a[.]b[.]com, about 1.2 kB");
    assert_text_becomes("1.2.com  1.com 10.0.0.7", "1[.]2[.]com  1[.]com 10[.]0[.]0[.]7");
    assert_text_becomes("see x.org. Or (y.org) .", "see x[.]org. Or (y[.]org) .");
}

static const struct notice *check_at(struct log_loss *loss, int64_t time, bool failing,
                                     uint64_t lost)
{
    struct store_status status = {.rows_lost = lost, .failing = failing, .failure = "disk full"};
    return log_loss_check(loss, &status, (struct moment){time, DAY + time});
}

static void a_moment_of_failure_is_no_log_loss(void **state)
{
    (void)state;
    struct log_loss loss = {0};
    for (int second = 0; second < 10; second++)
        assert_null(check_at(&loss, second * SECOND, second % 2 == 0, 0));
}

static void log_loss_is_folded_until_a_pause(void **state)
{
    (void)state;
    struct log_loss loss = {0};
    assert_null(check_at(&loss, 0, true, 0));
    assert_false(check_at(&loss, SECOND, true, 0)->revised);
    assert_null(check_at(&loss, 2 * SECOND, true, 0));
    assert_true(check_at(&loss, 3 * SECOND, true, 70)->revised);
    const struct notice *notice = check_at(&loss, 4 * SECOND, false, 70);
    assert_true(notice->revised);
    assert_int_equal(notice->time, DAY + SECOND);
    assert_string_equal(notice->text,
                        "70 queries were answered without a row in the log: disk full");
    notice = check_at(&loss, HOUR, false, 75);
    assert_false(notice->revised);
    assert_string_equal(notice->text, "5 queries were answered without a row in the log");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_addresses_in_a_text_are_defanged_and_numbers_are_not),
        cmocka_unit_test(a_moment_of_failure_is_no_log_loss),
        cmocka_unit_test(log_loss_is_folded_until_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
