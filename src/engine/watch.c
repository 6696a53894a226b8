#include <inttypes.h>

#include "dnsmoat/base/units.h"

#include "internal.h"

#define REFUSAL_TIME (5 * SECOND)

enum {
    BUDGET_LOW_PERCENT = 80
};

/* Transient agents share their episodes, or a flood of addresses would be a flood of alerts. */
static struct episodes *episodes_of(struct engine *engine, struct agent *agent)
{
    return agent->tenure == TENURE_TRANSIENT ? &engine->crowd_episodes : &agent->episodes;
}

static bool count_sign(struct engine *engine, const struct inquiry *inquiry, enum alert_kind kind)
{
    const struct score *score = &inquiry->score;
    struct sign sign = {kind, inquiry->agent->name, inquiry->name.wire, (int)score->value,
                        kind == ALERT_HIGH_SCORE ? score->unique_subdomains : 0};
    return alerts_count(engine, episodes_of(engine, inquiry->agent), sign);
}

static bool count_daemon_sign(struct engine *engine, enum alert_kind kind)
{
    return alerts_count(engine, &engine->episodes, (struct sign){kind, "", NULL, NOBODY, 0});
}

void watch_score(struct engine *engine, const struct inquiry *inquiry)
{
    const struct score *score = &inquiry->score;
    struct agent *agent = inquiry->agent;
    struct episodes *episodes = episodes_of(engine, agent);
    struct buffer evidence = {0};
    bool high = score->value >= SCORE_HIGH && inquiry->standing != STANDING_FIXED;
    engine->totals.high_scores += high;
    agent->top_score = LARGER(agent->top_score, score->value);
    if (inquiry->profile == NULL)
        return;
    if (high && score->is_new && count_sign(engine, inquiry, ALERT_HIGH_SCORE)) {
        struct score_input input = inquiry_score_input(engine, inquiry);
        score_describe(agent->history, &input, score, &evidence);
        alerts_tell(engine, episodes, ALERT_HIGH_SCORE, "%s", buffer_text(&evidence));
    }
    if (score->left_baseline && count_sign(engine, inquiry, ALERT_BASELINE)) {
        buffer_clear(&evidence);
        score_describe_baseline(agent->history, &evidence);
        alerts_tell(engine, episodes, ALERT_BASELINE, "%s", buffer_text(&evidence));
    }
    buffer_free(&evidence);
}

static void tell_spent(struct engine *engine, struct episodes *episodes, const char *whose,
                       uint64_t spent, uint64_t size)
{
    char text[UNIT_TEXT_SIZE];
    alerts_tell(engine, episodes, ALERT_BUDGET_LOW, "%" PRIu64 "%% of %s budget of %s is spent",
                spent * 100 / size, whose, size_format(size / 8, text));
}

static bool is_low(uint64_t spent, uint64_t size)
{
    return size > 0 && spent * 100 >= size * BUDGET_LOW_PERCENT;
}

void watch_payment(struct engine *engine, const struct inquiry *inquiry)
{
    uint64_t size = inquiry->profile->budget_bits;
    uint64_t spent = leases_spent(engine, leases_find_account(engine, inquiry->agent->name), size);
    if (is_low(spent, size) && count_sign(engine, inquiry, ALERT_BUDGET_LOW))
        tell_spent(engine, episodes_of(engine, inquiry->agent), "the agent's", spent, size);
    size = engine->policy->total_budget_bits;
    spent = leases_spent(engine, &engine->leases.total, size);
    if (is_low(spent, size) && count_daemon_sign(engine, ALERT_BUDGET_LOW))
        tell_spent(engine, &engine->episodes, "the daemon's", spent, size);
}

static void tell_empty(struct engine *engine, struct episodes *episodes, const char *whose,
                       const struct account *account, uint64_t size, uint32_t price)
{
    char text[UNIT_TEXT_SIZE];
    uint64_t spent = leases_spent(engine, account, size);
    alerts_tell(engine, episodes, ALERT_BUDGET_EMPTY,
                "%s budget of %s has %" PRIu64 " bits left, and a new name needed %u", whose,
                size_format(size / 8, text), size - SMALLER(spent, size), price);
}

static void watch_shortage(struct engine *engine, const struct inquiry *inquiry, struct quote quote)
{
    if (quote.shortage == SHORTAGE_AGENT) {
        if (count_sign(engine, inquiry, ALERT_BUDGET_EMPTY))
            tell_empty(engine, episodes_of(engine, inquiry->agent), "the agent's",
                       leases_find_account(engine, inquiry->agent->name),
                       inquiry->profile->budget_bits, quote.price);
        return;
    }
    if (!count_daemon_sign(engine, ALERT_BUDGET_EMPTY))
        return;
    if (quote.shortage == SHORTAGE_TOTAL)
        tell_empty(engine, &engine->episodes, "the daemon's", &engine->leases.total,
                   engine->policy->total_budget_bits, quote.total_price);
    else
        alerts_tell(engine, &engine->episodes, ALERT_BUDGET_EMPTY,
                    "the mirror is full (%zu leases; see lease-limit), so new names are refused",
                    engine->mirror.counts[ROUTE_LEASED]);
}

static uint64_t hash_of(const struct engine *engine, const uint8_t *name)
{
    return hash_bytes(&engine->hash_key, name, name_size(name));
}

void watch_refusal(struct engine *engine, const struct inquiry *inquiry, const uint8_t *name,
                   enum verdict verdict, struct quote quote)
{
    struct agent *agent = inquiry->agent;
    agent->refusals[agent->next_refusal++ % REFUSAL_LIMIT] =
        (struct refusal){hash_of(engine, name), engine->now + REFUSAL_TIME, verdict};
    if (verdict == VERDICT_OVER_BUDGET)
        watch_shortage(engine, inquiry, quote);
}

enum verdict watch_standing_refusal(const struct engine *engine, const struct agent *agent,
                                    const uint8_t *name)
{
    uint64_t hash = hash_of(engine, name);
    for (size_t i = 0; i < REFUSAL_LIMIT; i++) {
        if (agent->refusals[i].name_hash == hash && engine->now < agent->refusals[i].until)
            return agent->refusals[i].verdict;
    }
    return VERDICT_ALLOWED;
}

static void watch_bad_answer(struct engine *engine, const struct inquiry *inquiry,
                             const struct decision *decision)
{
    if (!count_sign(engine, inquiry, ALERT_BAD_ANSWER))
        return;
    char name[NAME_TEXT_SIZE];
    char address[ADDRESS_TEXT_SIZE] = "";
    if (decision->bad_address.length > 0)
        address_format(&decision->bad_address, address);
    /* The name goes last, since it alone can be too long for the evidence. */
    alerts_tell(engine, episodes_of(engine, inquiry->agent), ALERT_BAD_ANSWER,
                "an answer holds %s%s%s, for %s", decision->reason, address[0] != '\0' ? ": " : "",
                address, name_format(decision->target, name));
}

/* Forgets the strikes that are too old, and returns whether this one is new. */
static bool add_strike(struct agent *agent, struct strike strike, int64_t window)
{
    size_t kept = 0;
    bool is_new = true;
    for (size_t i = 0; i < agent->strike_count; i++) {
        if (strike.time - agent->strikes[i].time > window)
            continue;
        is_new = is_new && agent->strikes[i].name_hash != strike.name_hash;
        agent->strikes[kept++] = agent->strikes[i];
    }
    agent->strike_count = kept;
    if (!is_new)
        return false;
    agent->strikes = memory_grow(agent->strikes, &agent->strike_capacity, kept + 1, sizeof(strike));
    agent->strikes[agent->strike_count++] = strike;
    return true;
}

static void watch_stopped_name(struct engine *engine, const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct agent *agent = inquiry->agent;
    if (profile->quarantine_after == 0 || inquiry->score.value < SCORE_HIGH ||
        inquiry->standing == STANDING_FIXED || name_is_reverse(inquiry->stem.wire))
        return;
    struct strike strike = {hash_of(engine, inquiry->stem.wire), engine->now};
    if (!add_strike(agent, strike, profile->quarantine_within) ||
        agent->strike_count < profile->quarantine_after)
        return;
    char within[UNIT_TEXT_SIZE];
    struct buffer reason = {0};
    buffer_format(&reason, "%zu distinct names scored %d or more within %s", agent->strike_count,
                  SCORE_HIGH, duration_format(profile->quarantine_within, within));
    agent->strike_count = 0;
    quarantine_automatically(engine, agent, buffer_text(&reason));
    buffer_free(&reason);
}

void watch_outcome(struct engine *engine, const struct inquiry *inquiry,
                   const struct decision *decision)
{
    enum verdict verdict = decision->verdict;
    engine->totals.verdicts[verdict]++;
    inquiry->agent->queries++;
    inquiry->agent->denials +=
        verdict != VERDICT_LOCAL && verdict != VERDICT_ALLOWED && verdict != VERDICT_FAILED;
    if (decision->new_refusal)
        watch_refusal(engine, inquiry, decision->target, verdict, decision->quote);
    if (verdict == VERDICT_BAD_ANSWER)
        watch_bad_answer(engine, inquiry, decision);
    if (verdict == VERDICT_DENIED || verdict == VERDICT_SINKHOLED || verdict == VERDICT_HELD ||
        verdict == VERDICT_OVER_BUDGET) {
        requests_note(engine, inquiry, decision);
        watch_stopped_name(engine, inquiry);
    }
}
