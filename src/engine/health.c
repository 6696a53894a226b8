#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

/* It is down after this many fetches in a row met silence, over at least this long. */
enum {
    DOWN_AFTER = 3
};
#define DOWN_TIME SECOND

struct health {
    struct span key; /* the upstream's name */
    uint64_t fetches;
    uint64_t failures;
    uint64_t silences; /* in a row */
    int64_t silent_since;
    int64_t last_heard; /* wall */
    bool down;
    struct episodes episodes;
};

static void tell_news(struct engine *engine, const char *upstream, const char *news)
{
    struct notice notice;
    notice_init(&notice, NOTICE_NEWS, "upstream", engine->wall, "", NULL);
    snprintf(notice.text, sizeof(notice.text), "the upstream %s %s", upstream, news);
    engine_notify(engine, &notice);
}

static void note_silence(struct engine *engine, struct health *health, const char *upstream)
{
    if (health->silences++ == 0)
        health->silent_since = engine->now;
    int64_t silent_for = engine->now - health->silent_since;
    if (health->silences < DOWN_AFTER || silent_for < DOWN_TIME)
        return;
    struct sign sign = {ALERT_UPSTREAM_DOWN, "", NULL, NOBODY, 0};
    bool wants_evidence = alerts_count(engine, &health->episodes, sign);
    /* A relapse is folded into the earlier alert, so the last word would be that all is well. */
    if (!health->down && alerts_is_told(&health->episodes, ALERT_UPSTREAM_DOWN))
        tell_news(engine, upstream, "is silent again");
    health->down = true;
    if (wants_evidence)
        alerts_tell(engine, &health->episodes, ALERT_UPSTREAM_DOWN,
                    "the upstream %s left %" PRIu64 " queries in a row unanswered, over %" PRId64
                    " s",
                    upstream, health->silences, silent_for / SECOND);
}

void health_note(struct engine *engine, const char *upstream, bool answered, bool heard)
{
    struct health *health = keyed_find_text(&engine->health, upstream);
    if (health == NULL)
        health = keyed_create_text(&engine->health, sizeof(*health), upstream);
    health->fetches++;
    health->failures += !answered;
    if (!heard) {
        note_silence(engine, health, upstream);
        return;
    }
    if (health->down)
        tell_news(engine, upstream, "answers again");
    health->silences = 0;
    health->down = false;
    health->last_heard = engine->wall;
}

void health_forget(struct engine *engine, bool all)
{
    void **items = keyed_list(&engine->health);
    for (size_t i = 0; items[i] != NULL; i++) {
        struct health *health = items[i];
        if (!all && policy_upstream_named(engine->policy, health->key.data) != NULL)
            continue;
        alerts_end_episodes(engine, &health->episodes);
        keyed_destroy(&engine->health, health);
    }
    free(items);
}

void engine_visit_upstreams(const struct engine *engine, upstream_visitor *visit, void *context)
{
    for (size_t i = 0; i < engine->policy->upstream_count; i++) {
        const struct upstream *upstream = &engine->policy->upstreams[i];
        const struct health *health = keyed_find_text(&engine->health, upstream->name);
        struct upstream_view view = {.upstream = upstream};
        if (health != NULL)
            view = (struct upstream_view){upstream, health->down, health->fetches, health->failures,
                                          health->last_heard};
        visit(context, &view);
    }
}
