#include <inttypes.h>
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

void health_note(struct engine *engine, const char *upstream, bool answered, bool heard)
{
    struct health *health = keyed_find_text(&engine->health, upstream);
    if (health == NULL)
        health = keyed_create_text(&engine->health, sizeof(*health), upstream);
    health->fetches++;
    health->failures += !answered;
    if (heard) {
        health->silences = 0;
        health->down = false;
        health->last_heard = engine->wall;
        return;
    }
    if (health->silences++ == 0)
        health->silent_since = engine->now;
    int64_t silent_for = engine->now - health->silent_since;
    health->down = health->silences >= DOWN_AFTER && silent_for >= DOWN_TIME;
    struct sign sign = {ALERT_UPSTREAM_DOWN, "", NULL, NOBODY};
    if (health->down && alerts_count(engine, &health->episodes, sign))
        alerts_tell(engine, &health->episodes, ALERT_UPSTREAM_DOWN,
                    "the upstream %s left %" PRIu64 " queries in a row unanswered, over %" PRId64
                    " s",
                    upstream, health->silences, silent_for / SECOND);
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
