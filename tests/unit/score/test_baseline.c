#include "../testing.h"

#include "traffic.h"

static void repeat_for(struct sender *sender, int64_t duration, int64_t pause)
{
    sender->pause = pause;
    for (int64_t end = sender->input.time + duration; sender->input.time < end;)
        sender_repeat(sender);
}

static void live_quietly(struct sender *sender, int64_t duration)
{
    sender->input.standing = STANDING_FIXED;
    sender_ask(sender, "api.example.com");
    repeat_for(sender, duration, 20 * SECOND);
}

static struct sender *settled(void **state)
{
    sender_restart(*state, STANDING_FIXED, 0);
    live_quietly(*state, HOUR);
    return *state;
}

static void visit_new_bases(struct sender *sender, const char *prefix)
{
    sender->input.standing = STANDING_DENIED;
    sender->pause = 100 * MILLISECOND;
    for (unsigned i = 0; i < 100; i++)
        sender_ask(sender, "%s%u.com", prefix, i);
}

static void assert_left_once(const struct sender *sender, const char *evidence)
{
    struct buffer text = {0};
    assert_int_equal(sender->departures, 1);
    score_describe_baseline(sender->history, &text);
    assert_contains(buffer_text(&text), evidence);
    buffer_free(&text);
}

static void nothing_is_unusual_while_learning(void **state)
{
    struct sender *sender = *state;
    sender_restart(sender, STANDING_DENIED, 0);
    visit_new_bases(sender, "site");
    repeat_for(sender, 2 * MINUTE, 5 * MILLISECOND);
    assert_int_equal(sender->departures, 0);
}

static void a_package_install_is_not_unusual(void **state)
{
    struct sender *sender = settled(state);
    sender->input.time += 3 * HOUR;
    sender->pause = 50 * MILLISECOND;
    for (unsigned i = 0; i < 3000; i++) {
        sender->input.standing = i % 2 == 0 ? STANDING_FIXED : STANDING_WILDCARD;
        sender_ask(sender, "%s.example%u.org", host_labels[i % 20], i % 10);
    }
    assert_int_equal(sender->departures, 0);
    assert_in_range(sender->highest, 0, SCORE_HIGH - 1);
}

static void a_lasting_rise_in_rate_is_one_episode(void **state)
{
    struct sender *sender = settled(state);
    repeat_for(sender, 20 * MINUTE, 100 * MILLISECOND);
    assert_left_once(sender, "queries in a minute, usually at most");
}

static void a_flood_is_unusual_at_once(void **state)
{
    struct sender *sender = settled(state);
    repeat_for(sender, 10 * SECOND, MILLISECOND);
    assert_left_once(sender, "queries in a minute, usually at most");
}

static void a_rise_in_denials_is_unusual(void **state)
{
    struct sender *sender = settled(state);
    sender->input.standing = STANDING_DENIED;
    repeat_for(sender, 3 * MINUTE, SECOND);
    assert_left_once(sender, "denied, usually 0%");
}

static void new_bases_are_unusual_again_after_calm(void **state)
{
    struct sender *sender = settled(state);
    visit_new_bases(sender, "site");
    assert_left_once(sender, "new base domains in a minute");
    live_quietly(sender, 30 * MINUTE);
    visit_new_bases(sender, "other");
    assert_int_equal(sender->departures, 2);
}

static void what_was_learned_is_usual(void **state)
{
    struct sender *sender = *state;
    sender_restart(sender, STANDING_DENIED, 0);
    sender_ask(sender, "telemetry.example.com");
    repeat_for(sender, 2 * HOUR, 100 * MILLISECOND);
    assert_int_equal(sender->departures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_unusual_while_learning),
        cmocka_unit_test(a_package_install_is_not_unusual),
        cmocka_unit_test(a_lasting_rise_in_rate_is_one_episode),
        cmocka_unit_test(a_flood_is_unusual_at_once),
        cmocka_unit_test(a_rise_in_denials_is_unusual),
        cmocka_unit_test(new_bases_are_unusual_again_after_calm),
        cmocka_unit_test(what_was_learned_is_usual),
    };
    return cmocka_run_group_tests(tests, sender_create, sender_free);
}
