#include "../fixture.h"

#include "../../../../src/store/log/retention.h"

#define SMALL ((struct store_limits){MIB, 30 * DAY})

static int64_t log_size(void)
{
    return size_of("state/log.db") + size_of("state/log.db-wal");
}

static void a_flood_stays_under_the_limit_and_spares_the_other_tables(void **state)
{
    (void)state;
    struct store *store = open_limited(SMALL);
    struct notice action = some_notice(NOTICE_ACTION);
    store_notice(store, &action);
    append_rows(store, 0, 30000);
    WAIT_UNTIL((assert_in_range(log_size(), 0, MIB), status_of(store).rows_waiting == 0));
    store_close(store);
    assert_int_equal(ask_number("SELECT max(id) FROM query_log"), 30000);
    assert_in_range(ask_number("SELECT count(*) FROM query_log"), 5000, 15000);
    assert_int_equal(ask_number("SELECT count(*) FROM action_log"), 1);
}

static void a_flood_of_alerts_spares_queries_and_actions(void **state)
{
    (void)state;
    struct store *store = open_limited(SMALL);
    struct notice notice = some_notice(NOTICE_ACTION);
    store_notice(store, &notice);
    append_rows(store, 0, 100);
    notice.class = NOTICE_ALERT;
    memset(notice.text, 'x', sizeof(notice.text) - 1);
    for (int i = 0; i < 1000; i++)
        store_notice(store, &notice);
    WAIT_UNTIL(ask_number("SELECT max(id) = 1000 AND count(*) BETWEEN 40 AND 60 FROM alert_log"));
    store_close(store);
    assert_int_equal(count_unbroken("state"), 100);
    assert_int_equal(ask_number("SELECT count(*) FROM action_log"), 1);
}

static void a_lowered_limit_shrinks_the_file(void **state)
{
    (void)state;
    struct store *store = open_store();
    append_rows(store, 0, 30000);
    WAIT_UNTIL(status_of(store).rows_waiting == 0);
    assert_true(log_size() > (int64_t)(2 * MIB));
    store_set_limits(store, SMALL);
    WAIT_UNTIL(log_size() <= (int64_t)MIB);
    store_close(store);
    assert_int_equal(ask_number("SELECT max(id) FROM query_log"), 30000);
}

static void a_stalled_reader_cannot_break_the_limit(void **state)
{
    (void)state;
    struct store *store = open_limited(SMALL);
    sqlite3 *reader = connect_and_run("state/log.db", "BEGIN; SELECT count(*) FROM query_log");
    append_rows(store, 0, 20000);
    WAIT_UNTIL(status_of(store).failing);
    assert_contains(status_of(store).failure, "open transaction");
    assert_in_range(log_size(), 0, MIB);
    sqlite3_close(reader);
    WAIT_UNTIL(status_of(store).rows_written == 20000);
    store_close(store);
}

static void old_rows_go_even_behind_rows_from_the_future(void **state)
{
    (void)state;
    struct store *store = open_store();
    int64_t now = clock_now().wall;
    append_at(store, 0, 20000, now + 999 * DAY);
    append_at(store, 0, 100, now - 31 * DAY);
    append_at(store, 0, 5, now - 29 * DAY);
    WAIT_UNTIL(ask_number("SELECT max(id) = 20105 AND count(*) = 20005 FROM query_log"));
    store_close(store);
}

static void a_clock_that_jumps_ahead_is_not_believed_at_once(void **state)
{
    (void)state;
    struct store *store = open_store();
    append_rows(store, 0, 10);
    store_close(store);
    struct folder folder = {"state", -1, -1};
    struct log log;
    log_init(&log, &folder);
    struct moment start = clock_now();
    struct retention retention;
    retention_init(&retention, ROOMY, start);
    /* It has jumped even before the first pruning. */
    const struct moment steps[] = {
        {0, 400 * DAY}, {SECOND, 400 * DAY}, {2 * HOUR, 400 * DAY + 2 * HOUR}};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        struct moment now = {start.steady + steps[i].steady, start.wall + steps[i].wall};
        bool more = false;
        assert_true(retention_prune(&retention, &log, now, SECOND, &more));
        assert_int_equal(ask_number("SELECT count(*) FROM query_log"), i < 2 ? 10 : 0);
    }
    log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_flood_stays_under_the_limit_and_spares_the_other_tables),
        STORE_TEST(a_flood_of_alerts_spares_queries_and_actions),
        STORE_TEST(a_lowered_limit_shrinks_the_file),
        STORE_TEST(a_stalled_reader_cannot_break_the_limit),
        STORE_TEST(old_rows_go_even_behind_rows_from_the_future),
        STORE_TEST(a_clock_that_jumps_ahead_is_not_believed_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
