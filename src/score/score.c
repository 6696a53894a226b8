#include "dnsmoat/score/score.h"

#include <stdlib.h>
#include <string.h>

#include "activity.h"
#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/units.h"
#include "points.h"

enum {
    PERIOD_SECONDS = 3600,
    /* A part worth less is not worth a mention. */
    NOTABLE_POINTS = 10,
    CACHE_LINE = 64,
};

struct scorer {
    struct domains *domains;
    struct table familiar_words;
    struct shape_tables tables;
};

/* What score_describe needs to know of the last query. */
struct finding {
    struct shape shape;
    const struct tally *tally;
    struct name domain;
};

struct score_history {
    bool started;
    int64_t last_time;
    int64_t elapsed; /* since the first query, less the clock's steps back */
    struct seen seen;
    struct bases bases;
    struct stream stream;
    struct rate rate;
    struct baseline baseline;
    struct finding finding;
};

_Static_assert(sizeof(struct score_history) <= 8 * KIB, "an agent's history stays small");

/* One query on its way through score_query. */
struct scored {
    const struct score_input *input;
    const struct name *stem;
    const uint8_t *base; /* within `stem` */
    uint64_t base_hash;
    uint64_t hash; /* of `stem` */
    uint32_t second;
    bool is_new;
};

struct scorer *scorer_create(struct error *error)
{
    struct domains *domains = domains_create(error);
    if (domains == NULL)
        return NULL;
    struct scorer *scorer = memory_zeroed(1, sizeof(*scorer));
    scorer->domains = domains;
    words_init(&scorer->familiar_words);
    shape_tables_init(&scorer->tables);
    return scorer;
}

void scorer_free(struct scorer *scorer)
{
    if (scorer == NULL)
        return;
    domains_free(scorer->domains);
    table_free(&scorer->familiar_words);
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

/* The key is fixed so that a replay gives the same scores. No lookup here slows on a collision. */
static uint64_t hash_name(const uint8_t *wire, size_t size)
{
    static const struct hash_key key = {{1, 2}};
    return hash_bytes(&key, wire, size);
}

/* Times come from imported logs too, so they may be anything. After a day all is forgotten. */
static int64_t elapsed_at(const struct score_history *history, int64_t time)
{
    if (!history->started || time <= history->last_time)
        return history->elapsed;
    uint64_t passed = (uint64_t)time - (uint64_t)history->last_time;
    return history->elapsed + (int64_t)SMALLER(passed, (uint64_t)DAY);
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
        stream_age(&history->stream);
    }
    return (uint32_t)(history->elapsed / SECOND);
}

static unsigned text_length(const struct name *name)
{
    return name->length > 1 ? name->length - 2U : 0;
}

/* The first test spares nearly every name the second. */
static bool is_reverse(const struct name *name)
{
    static const uint8_t arpa[] = "\4arpa";
    return name->length > sizeof(arpa) &&
           memcmp(name->wire + name->length - sizeof(arpa), arpa, sizeof(arpa)) == 0 &&
           name_is_reverse(name->wire);
}

/* Finds the base domain, and counts the query. */
static void count_query(struct scorer *scorer, struct score_history *history, struct scored *query,
                        struct score *score)
{
    const struct name *name = query->input->name;
    const struct name *stem = query->stem;
    score->base_offset = (uint8_t)(domain_base(scorer->domains, name->wire) - name->wire);
    query->base = stem->length == name->length ? stem->wire + score->base_offset
                                               : domain_base(scorer->domains, stem->wire);
    query->base_hash = hash_name(query->base, (size_t)(stem->wire + stem->length - query->base));

    enum period last = seen_note(&history->seen, query->hash);
    score->is_new = query->is_new = last == PERIOD_NONE;
    score->unique_subdomains = bases_count(&history->bases, query->base_hash, query->hash, last);
    score->rate = rate_add(&history->rate, query->second);

    /* `bases` holds few, so `seen` remembers the rest, under a hash that no name has. */
    bool is_new_base = query->is_new && score->unique_subdomains == 1 &&
                       query->input->standing != STANDING_FIXED && !is_reverse(stem) &&
                       seen_note(&history->seen, ~query->base_hash) == PERIOD_NONE;
    bool is_denied = query->input->standing == STANDING_DENIED && !is_reverse(stem);
    score->left_baseline = baseline_add(&history->baseline, query->second, is_denied, is_new_base);
}

static void measure_name(const struct scorer *scorer, const struct scored *query,
                         const struct score *score, struct features *features)
{
    const struct name *stem = query->stem;
    const uint8_t *asked = query->input->asked->wire;
    bool is_whole = stem->length == query->input->name->length;
    features->shape = shape_measure(&scorer->tables, stem->wire);
    if (memcmp(asked, stem->wire, stem->length - 1U) != 0)
        features->shape.data_bits +=
            shape_case_bits(asked, (size_t)(query->base - stem->wire), stem->length - 1U);
    features->entropy = is_whole ? score->entropy : shape_entropy(&scorer->tables, stem->wire);
    features->length = text_length(stem);
    features->type = query->input->type;
}

/* The domain that the agent chose labels under, within the stem. */
static const uint8_t *chosen_under(struct scorer *scorer, const struct scored *query)
{
    const struct score_input *input = query->input;
    const struct name *stem = query->stem;
    if (input->standing == STANDING_WILDCARD && input->wildcard != NULL) {
        const uint8_t *wildcard = name_find_suffix(stem->wire, input->wildcard);
        if (wildcard != NULL)
            return wildcard;
    }
    /* A stem that is no public name was a subdomain of its search suffix: all of it is choice. */
    if (query->base == stem->wire && stem->length != input->name->length &&
        !domain_is_public(scorer->domains, stem->wire))
        return stem->wire + stem->length - 1;
    return query->base;
}

static void measure_past(struct scorer *scorer, struct score_history *history,
                         const struct scored *query, struct features *features)
{
    const struct name *stem = query->stem;
    const uint8_t *domain = chosen_under(scorer, query);
    size_t size = (size_t)(domain - stem->wire);
    struct choice choice = {
        .name = stem,
        .size = size,
        .domain_hash =
            domain == query->base ? query->base_hash : hash_name(domain, stem->length - size),
        .wording = words_weigh(&scorer->familiar_words, stem->wire, size),
        .data_bits = features->shape.data_bits,
        .is_new = query->is_new,
        .is_allowed = query->input->standing == STANDING_WILDCARD,
        .is_observed = query->input->standing == STANDING_OBSERVED,
    };
    struct finding *finding = &history->finding;
    features->past =
        stream_add(&history->stream, scorer->domains, &choice, query->second, &finding->tally);
    name_set(&finding->domain, domain[0] != 0 ? domain : query->input->name->wire + size);
}

/* Among many agents a history is seldom in the cache, and misses that overlap cost less. */
static void prefetch(const struct score_history *history, const struct scored *query)
{
    seen_prefetch(&history->seen, query->hash);
    for (size_t at = offsetof(struct score_history, bases); at < sizeof(*history); at += CACHE_LINE)
        __builtin_prefetch((const char *)history + at);
}

void score_query(struct scorer *scorer, struct score_history *history,
                 const struct score_input *input, struct score *score)
{
    struct scored query = {input, input->stem,
                           .hash = hash_name(input->stem->wire, input->stem->length)};
    prefetch(history, &query);
    query.second = advance(history, input->time);
    *score = (struct score){
        .entropy = shape_entropy(&scorer->tables, input->name->wire),
        .length = text_length(input->name),
    };
    count_query(scorer, history, &query, score);

    struct features features = {0};
    history->finding.tally = NULL;
    if (!is_reverse(input->stem)) {
        measure_name(scorer, &query, score, &features);
        if (input->standing != STANDING_FIXED) {
            measure_past(scorer, history, &query, &features);
            features.rate = score->rate;
        }
    }
    history->finding.shape = features.shape;
    points_award(&features, score);
}

static void describe_tally(const struct score_history *history, const struct tally *tally,
                           struct buffer *out)
{
    char text[UNIT_TEXT_SIZE];
    uint32_t seconds = (uint32_t)(history->elapsed / SECOND) - tally_since(tally);
    buffer_format(out, " in %s", duration_format(LARGER(seconds, 1) * SECOND, text));
    uint32_t bits = tally_sum(tally).bits;
    if (bits == 0)
        return;
    if (history->finding.shape.data_bits >= STREAM_ENCODED_BITS)
        buffer_format(out, ", %s", encoding_name(history->finding.shape.encoding));
    buffer_format(out, ", about %s", size_format(bits / 8, text));
}

static void describe_name(const struct shape *shape, const struct score_input *input,
                          const struct score *score, struct buffer *out)
{
    char text[NAME_TEXT_SIZE];
    buffer_format(out, "a name of %u characters under %s", score->length,
                  name_format(input->name->wire + score->base_offset, text));
    if (score->parts[PART_ODD_BYTES] >= NOTABLE_POINTS)
        buffer_format(out, ", %u bytes that no host name holds", shape->odd_bytes);
    else if (score->parts[PART_ENCODING] >= NOTABLE_POINTS)
        buffer_format(out, ", %s, about %s", encoding_name(shape->encoding),
                      size_format(shape->data_bits / 8, text));
}

void score_describe(const struct score_history *history, const struct score_input *input,
                    const struct score *score, struct buffer *out)
{
    const struct finding *finding = &history->finding;
    const struct tally *overall = &history->stream.overall;
    char text[NAME_TEXT_SIZE];
    if (score->parts[PART_SPREAD] > NOTABLE_POINTS) {
        buffer_format(out, "%u new subdomains of %s and other domains", tally_sum(overall).names,
                      name_format(finding->domain.wire, text));
        describe_tally(history, overall, out);
    } else if (finding->tally != NULL && tally_sum(finding->tally).names > 1) {
        buffer_format(out, "%u new subdomains of %s", tally_sum(finding->tally).names,
                      name_format(finding->domain.wire, text));
        describe_tally(history, finding->tally, out);
    } else {
        describe_name(&finding->shape, input, score, out);
    }
}

void score_describe_baseline(const struct score_history *history, struct buffer *out)
{
    baseline_describe(&history->baseline, out);
}

unsigned score_history_rate(const struct score_history *history, int64_t time)
{
    return rate_at(&history->rate, (uint32_t)(elapsed_at(history, time) / SECOND));
}

struct label_traits score_labels(const struct scorer *scorer, const uint8_t *labels, size_t size)
{
    struct name alone;
    name_join(&alone, labels, size, (const uint8_t *)"");
    struct shape shape = shape_measure(&scorer->tables, alone.wire);
    struct wording wording = words_weigh(&scorer->familiar_words, labels, size);
    return (struct label_traits){shape.data_bits, encoding_name(shape.encoding), shape.odd_bytes,
                                 wording.weight < WORDS_FULL_WEIGHT};
}

struct domains *scorer_domains(struct scorer *scorer)
{
    return scorer->domains;
}
