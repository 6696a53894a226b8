#include "dnsmoat/score/score.h"

#include <stdlib.h>

#include "activity.h"
#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/random.h"
#include "dnsmoat/dns/domain.h"
#include "recent.h"
#include "shape.h"

enum {
    PERIOD_SECONDS = 3600
};

struct scorer {
    struct domains *domains;
    struct shape_tables tables;
};

struct score_history {
    bool started;
    int64_t last_time;
    int64_t elapsed;
    struct seen seen;
    struct bases bases;
    struct rate rate;
    struct baseline baseline;
};

struct scorer *scorer_create(struct error *error)
{
    struct domains *domains = domains_create(error);
    if (domains == NULL)
        return NULL;
    struct scorer *scorer = memory_zeroed(1, sizeof(*scorer));
    scorer->domains = domains;
    shape_tables_init(&scorer->tables);
    return scorer;
}

void scorer_free(struct scorer *scorer)
{
    if (scorer == NULL)
        return;
    domains_free(scorer->domains);
    free(scorer);
}

struct score_history *score_history_create(void)
{
    return memory_zeroed(1, sizeof(struct score_history));
}

void score_history_free(struct score_history *history)
{
    free(history);
}

static int64_t elapsed_at(const struct score_history *history, int64_t time)
{
    return history->started ? history->elapsed + LARGER(time - history->last_time, 0) : 0;
}

static uint32_t advance(struct score_history *history, int64_t time)
{
    int64_t period = history->elapsed / SECOND / PERIOD_SECONDS;
    history->elapsed = elapsed_at(history, time);
    history->last_time = time;
    history->started = true;
    int64_t passed = history->elapsed / SECOND / PERIOD_SECONDS - period;
    for (int64_t i = 0; i < SMALLER(passed, PERIOD_COUNT); i++) {
        seen_age(&history->seen);
        bases_age(&history->bases);
    }
    return (uint32_t)(history->elapsed / SECOND);
}

void score_query(struct scorer *scorer, struct score_history *history,
                 const struct score_input *input, struct score *score)
{
    static const struct hash_key key = {{1, 2}};
    const uint8_t *stem = input->stem->wire;
    const uint8_t *base = domain_base(scorer->domains, stem);
    uint32_t second = advance(history, input->time);
    uint64_t hash = hash_bytes(&key, stem, input->stem->length);
    enum period last = seen_note(&history->seen, hash);
    struct shape shape;
    shape_measure(&scorer->tables, stem, base, input->asked->wire, &shape);
    *score = (struct score){
        .entropy = shape.entropy,
        .length = (unsigned)LARGER(input->name->length - 2, 0),
        .rate = rate_add(&history->rate, second),
        .unique_subdomains =
            bases_count(&history->bases, hash_bytes(&key, base, name_size(base)), hash, last),
        .base_offset =
            (uint8_t)(domain_base(scorer->domains, input->name->wire) - input->name->wire),
        .is_new = last == PERIOD_NONE,
    };
    score->left_baseline =
        baseline_add(&history->baseline, second, input->standing == STANDING_DENIED,
                     score->is_new && score->unique_subdomains == 1);
    if (name_is_reverse(stem))
        return;
    score->parts[0] = (uint8_t)SMALLER(shape.data_bits * SCORE_HIGH / 90, 100);
    if (input->standing != STANDING_FIXED)
        score->parts[1] = (uint8_t)SMALLER((score->unique_subdomains - 1) * 3 / 2, 100);
    score->value = SMALLER(score->parts[0] + score->parts[1], 100);
}

const char *score_part_name(size_t part)
{
    static const char *const names[] = {"encoding", "unique_subdomains"};
    return part < ARRAY_LENGTH(names) ? names[part] : NULL;
}

void score_describe(const struct score_history *history, const struct score_input *input,
                    const struct score *score, struct buffer *out)
{
    char text[NAME_TEXT_SIZE];
    (void)history;
    buffer_format(out, "%u subdomains of %s", score->unique_subdomains,
                  name_format(input->name->wire + score->base_offset, text));
}

void score_describe_baseline(const struct score_history *history, struct buffer *out)
{
    baseline_describe(&history->baseline, out);
}

unsigned score_history_rate(const struct score_history *history, int64_t time)
{
    return rate_at(&history->rate, (uint32_t)(elapsed_at(history, time) / SECOND));
}
