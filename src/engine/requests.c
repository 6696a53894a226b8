#include <stdlib.h>

#include "dnsmoat/score/price.h"

#include "internal.h"

#define KEEP_TIME DAY
/* In a full queue, a request that has not been asked for in this long gives way to a new one. */
#define YIELD_TIME (10 * MINUTE)
/* The queries of one lookup, over all its types and search suffixes, come within this time. */
#define LOOKUP_TIME (2 * SECOND)

enum {
    /* Past this many in all, a client known only by its address gets a short queue. */
    CROWDED = 16384,
    REQUESTS_WHEN_CROWDED = 4,
};

struct request {
    struct span key; /* the agent, then the name that folds its queries */
    struct list link;
    struct agent *agent;
    uint8_t *name;
    char *evidence;
    enum verdict verdict;
    unsigned score;
    uint64_t count;
    int64_t first; /* wall */
    int64_t last;  /* wall */
    int64_t asked; /* engine time */
    /* The query that began the last lookup. The same one again begins another. */
    uint16_t opening_type;
    uint64_t opening_hash;
};

static void drop(struct engine *engine, struct request *request)
{
    list_remove(&request->link);
    request->agent->request_count--;
    free(request->name);
    free(request->evidence);
    keyed_destroy(&engine->requests, request);
}

static void touch(const struct engine *engine, struct request *request,
                  const struct inquiry *inquiry, enum verdict verdict)
{
    uint64_t hash = hash_bytes(&engine->hash_key, inquiry->name.wire, inquiry->name.length);
    bool repeats = request->opening_type == inquiry->query.type && request->opening_hash == hash;
    if (request->count == 0 || repeats || engine->now - request->asked > LOOKUP_TIME) {
        request->count++;
        request->opening_type = inquiry->query.type;
        request->opening_hash = hash;
    }
    request->verdict = verdict;
    request->score = LARGER(request->score, inquiry->score.value);
    request->last = engine->wall;
    request->asked = engine->now;
    list_remove(&request->link);
    list_append(&request->agent->requests, &request->link);
}

static bool is_service_name(const uint8_t *name)
{
    return name_label_count(name) >= 2 && name[1] == '_' && name_parent(name)[1] == '_';
}

/* Whether the lookup that this expansion is part of is settled by another of its names. */
static bool lookup_is_settled(const struct engine *engine, const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    const struct name *stem = &inquiry->stem;
    if (stem->length == inquiry->name.length)
        return false;
    if (policy_match(engine->policy, profile, stem->wire, TYPE_A, engine->wall).rule != NULL ||
        is_allowed(engine, inquiry, stem->wire) || name_is_reverse(stem->wire))
        return true;
    for (size_t i = 0; i < profile->search_count; i++) {
        struct name expansion;
        if (name_join(&expansion, stem->wire, stem->length - 1U, profile->search[i]) &&
            is_allowed(engine, inquiry, expansion.wire))
            return true;
    }
    return false;
}

static bool has_room(const struct engine *engine, const struct agent *agent)
{
    bool crowded = engine->requests.count >= CROWDED && agent->tenure != TENURE_NAMED;
    return agent->request_count < (crowded ? REQUESTS_WHEN_CROWDED : REQUESTS_PER_AGENT);
}

static struct request *stalest(const struct agent *agent)
{
    return CONTAINER_OF(agent->requests.next, struct request, link);
}

static void create(struct engine *engine, const struct inquiry *inquiry, const struct key *key,
                   const uint8_t *name, enum verdict verdict)
{
    struct agent *agent = inquiry->agent;
    struct buffer evidence = {0};
    struct score_input input = inquiry_score_input(engine, inquiry);
    score_describe(agent->history, &input, &inquiry->score, &evidence);
    struct request *request =
        keyed_create(&engine->requests, sizeof(*request), key->bytes, key->size);
    request->agent = agent;
    request->name = memory_copy(name, name_size(name));
    request->evidence = memory_text(buffer_text(&evidence));
    request->first = engine->wall;
    list_init(&request->link);
    agent->request_count++;
    touch(engine, request, inquiry, verdict);
    buffer_free(&evidence);

    struct notice notice;
    notice_init(&notice, NOTICE_REQUEST, "request", engine->wall, agent->name, name);
    notice.score = (int)request->score;
    text_copy(notice.text, sizeof(notice.text), request->evidence);
    engine_notify(engine, &notice);
}

void requests_note(struct engine *engine, const struct inquiry *inquiry,
                   const struct decision *decision)
{
    enum verdict verdict = decision->verdict;
    bool unlisted = decision->match.rule == NULL;
    if (!unlisted && verdict != VERDICT_HELD && verdict != VERDICT_OVER_BUDGET)
        return;
    struct agent *agent = inquiry->agent;
    const uint8_t *folded = unlisted ? inquiry->stem.wire : decision->target;
    struct key key;
    key_set_pair(&key, agent->name, folded);
    struct request *request = table_find(&engine->requests, key.bytes, key.size);
    if (request != NULL) {
        touch(engine, request, inquiry, verdict);
        return;
    }
    if (!has_room(engine, agent) && engine->now - stalest(agent)->asked < YIELD_TIME) {
        agent->requests_dropped++;
        return;
    }
    /* One label with a search suffix is a short name for the whole, not a name of its own. */
    const uint8_t *name = unlisted && name_label_count(folded) == 1 ? inquiry->name.wire : folded;
    if (name_label_count(name) < 2 || name_is_reverse(name) ||
        grants_rejected(engine, agent->name, name) ||
        (unlisted && (is_service_name(name) || lookup_is_settled(engine, inquiry))))
        return;
    if (!has_room(engine, agent))
        drop(engine, stalest(agent));
    create(engine, inquiry, &key, name, verdict);
}

void requests_drop_agent(struct engine *engine, struct agent *agent)
{
    LIST_EACH (link, &agent->requests)
        drop(engine, CONTAINER_OF(link, struct request, link));
}

void requests_drop_name(struct engine *engine, const char *agent, const uint8_t *name)
{
    void **requests = keyed_list(&engine->requests);
    for (size_t i = 0; requests[i] != NULL; i++) {
        struct request *request = requests[i];
        if (name_equal(request->name, name) &&
            (strcmp(agent, EVERY_AGENT) == 0 || strcmp(agent, request->agent->name) == 0))
            drop(engine, request);
    }
    free(requests);
}

/* The profile is NULL when the agent may no longer ask. */
static const struct profile *profile_of(const struct engine *engine, const struct request *request)
{
    return agents_identify(engine, request->agent->listener, &request->agent->client).profile;
}

static bool is_settled(const struct engine *engine, const struct request *request)
{
    const struct profile *profile = profile_of(engine, request);
    if (profile == NULL)
        return true;
    struct match match = policy_match(engine->policy, profile, request->name, TYPE_A, engine->wall);
    if (match.route != ROUTE_LEASED)
        return match.rule != NULL;
    const struct rule_options *options = match.rule->options;
    struct subject subject = {ROUTE_LEASED, options->upstream->name, &options->types,
                              request->name};
    return request->verdict == VERDICT_DENIED || request->verdict == VERDICT_SINKHOLED ||
           leases_held(engine, request->agent->name, leases_find(engine, &subject));
}

void requests_tidy(struct engine *engine)
{
    void **requests = keyed_list(&engine->requests);
    for (size_t i = 0; requests[i] != NULL; i++) {
        struct request *request = requests[i];
        if (engine->now - request->asked > KEEP_TIME || is_settled(engine, request))
            drop(engine, request);
    }
    free(requests);
}

void engine_visit_requests(const struct engine *engine, request_visitor *visit, void *context)
{
    const struct request *request = NULL;
    for (size_t position = 0; (request = table_next(&engine->requests, &position)) != NULL;) {
        if (is_settled(engine, request))
            continue;
        uint32_t price = price_of_labels(request->name, name_size(request->name) - 1);
        struct request_view view = {
            .agent = request->agent->name,
            .profile = profile_of(engine, request),
            .name = request->name,
            .verdict = request->verdict,
            .count = request->count,
            .score = request->score,
            .bits = (price + PRICE_UNIT - 1) / PRICE_UNIT,
            .first = request->first,
            .last = request->last,
            .evidence = request->evidence,
        };
        visit(context, &view);
    }
}
