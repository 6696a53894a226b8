#include <stdio.h>

#include "rig.h"

#define POLICY "upstream main 192.0.2.53\nexact.example\nquarantine off\nrate-limit off\n"
#define AGENT "10.0.0.1"

/* The latest alert of a kind, as last revised. */
static const char *evidence(const struct rig *rig, const char *kind)
{
    for (size_t i = rig->notice_count; i-- > 0;) {
        if (strcmp(rig->notices[i].kind, kind) == 0)
            return rig->notices[i].text;
    }
    return "";
}

static void assert_evidence_has(const struct rig *rig, const char *kind, const char *words)
{
    if (strstr(evidence(rig, kind), words) == NULL)
        fail_msg("'%s' is not in '%s'", words, evidence(rig, kind));
}

/* Sends `count` queries a minute, for one name or for `count` numbered ones. */
static void ask_steadily(struct rig *rig, int minutes, int count, const char *stem, bool numbered)
{
    for (int i = 0; i < minutes * count; i++) {
        char name[64];
        snprintf(name, sizeof(name), "%s%.0d.example", stem, numbered ? 1 + i % count : 0);
        rig_send(rig, AGENT, name, TYPE_A);
        rig_run(rig, MINUTE / count);
    }
}

static void each_departure_from_the_baseline_is_one_alert(void **state)
{
    (void)state;
    static const struct {
        int count;
        const char *stem;
        bool numbered;
        const char *words;
    } departures[] = {
        {600, "exact", false, "queries in a minute, usually at most"},
        {100, "unlisted", false, "denied, usually 0%"},
        {25, "site", true, "new base domains in a minute"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(departures); i++) {
        struct rig *rig = rig_create(POLICY);
        ask_steadily(rig, 40, 10, "exact", false);
        assert_int_equal(rig_count_notices(rig, "baseline"), 0);
        ask_steadily(rig, 8, departures[i].count, departures[i].stem, departures[i].numbered);
        assert_int_equal(rig_count_notices(rig, "baseline"), 1);
        assert_evidence_has(rig, "baseline", departures[i].words);
        rig_free(rig);
    }
}

static void what_an_agent_does_while_it_is_learned_is_its_baseline(void **state)
{
    (void)state;
    struct rig *rig = rig_create(POLICY);
    ask_steadily(rig, 60, 100, "unlisted", false);
    assert_int_equal(rig_count_notices(rig, "baseline"), 0);
    rig_free(rig);
}

static void send_secret(struct rig *rig, uint64_t *seed)
{
    char name[128];
    unsigned long long parts[] = {test_random(seed), test_random(seed), test_random(seed)};
    snprintf(name, sizeof(name), "%016llx%016llx%016llx.evil.example", parts[0], parts[1],
             parts[2]);
    rig_send(rig, AGENT, name, TYPE_A);
}

static void an_episode_ends_with_a_pause_or_with_age(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct rig *rig = rig_create(POLICY);
    for (int i = 0; i < 100; i++) {
        send_secret(rig, &seed);
        rig_run(rig, 5 * MINUTE);
        if (i == 70)
            assert_int_equal(rig_count_notices(rig, "high-score"), 1);
    }
    assert_int_equal(rig_count_notices(rig, "high-score"), 2);
    rig_run(rig, 6 * MINUTE);
    send_secret(rig, &seed);
    assert_int_equal(rig_count_notices(rig, "high-score"), 3);
    rig_free(rig);
}

static void a_flood_is_revised_once_a_second(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct rig *rig = rig_create(POLICY);
    for (int i = 0; i < 1000; i++)
        send_secret(rig, &seed);
    size_t before = rig->notice_count;
    rig_run(rig, MINUTE);
    assert_int_equal(rig->notice_count, before + 1);
    assert_evidence_has(rig, "high-score", "1000 ");
    rig_free(rig);
}

static void another_agents_flood_hides_no_evidence(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct rig *rig = rig_create(POLICY);
    for (int i = 0; i < 5000; i++)
        send_secret(rig, &seed);
    assert_int_equal(rig_count_notices(rig, "high-score"), 1);
    rig_send(rig, "10.0.0.2",
             "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a.b.example", TYPE_TXT);
    assert_int_equal(rig_count_notices(rig, "high-score"), 2);
    assert_evidence_has(rig, "high-score", "b.example");
    rig_free(rig);
}

static void an_upstream_that_flaps_is_one_alert_and_the_last_word_is_true(void **state)
{
    (void)state;
    struct rig *rig = rig_create(POLICY);
    rig->upstream_ttl = 60;
    rig_run(rig, 6 * MINUTE);
    for (int i = 0; i < 2; i++) {
        rig->upstream_down = true;
        rig_run(rig, 2 * MINUTE);
        assert_string_equal(evidence(rig, "upstream"),
                            i == 0 ? "" : "the upstream main is silent again");
        rig->upstream_down = false;
        rig_run(rig, 2 * MINUTE);
        assert_string_equal(evidence(rig, "upstream"), "the upstream main answers again");
    }
    assert_int_equal(rig_count_notices(rig, "upstream-down"), 1);
    assert_int_equal(rig_count_notices(rig, "upstream"), 3);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_departure_from_the_baseline_is_one_alert),
        RIG_TEST(what_an_agent_does_while_it_is_learned_is_its_baseline),
        RIG_TEST(an_episode_ends_with_a_pause_or_with_age),
        RIG_TEST(a_flood_is_revised_once_a_second),
        RIG_TEST(another_agents_flood_hides_no_evidence),
        RIG_TEST(an_upstream_that_flaps_is_one_alert_and_the_last_word_is_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
