#include "alerts.h"

#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

/* An episode that never pauses is told again this often, so that it cannot hide a later one. */
#define EPISODE_LONGEST (6 * HOUR)

enum {
    SIGNS_ALWAYS_TOLD = 256,
    SIGNS_BETWEEN_TELLINGS = 256,
};

static const struct {
    const char *name;
    int64_t quiet_time; /* a pause this long ends an episode */
} kinds[ALERT_KIND_COUNT] = {
    [ALERT_HIGH_SCORE] = {"high-score", 10 * MINUTE},
    [ALERT_BUDGET_LOW] = {"budget-low", HOUR},
    [ALERT_BUDGET_EMPTY] = {"budget-empty", HOUR},
    [ALERT_BAD_ANSWER] = {"bad-answer", 10 * MINUTE},
    [ALERT_BASELINE] = {"baseline", 10 * MINUTE},
    [ALERT_UPSTREAM_DOWN] = {"upstream-down", 10 * MINUTE},
};

struct episode {
    struct list link; /* among the engine's revisions, or alone */
    int64_t began;
    int64_t last_sign;
    uint64_t signs;
    struct notice notice;
};

static void flush(struct engine *engine, struct episode *episode)
{
    if (list_is_empty(&episode->link))
        return;
    list_remove(&episode->link);
    engine_notify(engine, &episode->notice);
}

static void end_episode(struct engine *engine, struct episode **episode)
{
    if (*episode == NULL)
        return;
    flush(engine, *episode);
    free(*episode);
    *episode = NULL;
}

static struct episode *begin_episode(const struct engine *engine, struct sign sign)
{
    struct episode *episode = memory_zeroed(1, sizeof(*episode));
    list_init(&episode->link);
    episode->began = engine->now;
    notice_init(&episode->notice, NOTICE_ALERT, kinds[sign.kind].name, engine->wall, sign.agent,
                sign.name);
    return episode;
}

bool alerts_count(struct engine *engine, struct episodes *episodes, struct sign sign)
{
    struct episode **current = &episodes->of[sign.kind];
    if (*current != NULL && (engine->now - (*current)->last_sign > kinds[sign.kind].quiet_time ||
                             engine->now - (*current)->began > EPISODE_LONGEST))
        end_episode(engine, current);
    if (*current == NULL)
        *current = begin_episode(engine, sign);
    struct episode *episode = *current;
    episode->last_sign = engine->now;
    episode->signs++;
    episode->notice.score = LARGER(episode->notice.score, sign.score);
    return episode->signs <= SIGNS_ALWAYS_TOLD || episode->signs % SIGNS_BETWEEN_TELLINGS == 0;
}

void alerts_tell(struct engine *engine, struct episodes *episodes, enum alert_kind kind,
                 const char *format, ...)
{
    struct episode *episode = episodes->of[kind];
    va_list values;
    va_start(values, format);
    vsnprintf(episode->notice.text, sizeof(episode->notice.text), format, values);
    va_end(values);
    if (!episode->notice.revised) {
        engine_notify(engine, &episode->notice);
        episode->notice.revised = true;
    } else if (list_is_empty(&episode->link)) {
        list_append(&engine->revisions, &episode->link);
    }
}

void alerts_flush_revisions(struct engine *engine)
{
    LIST_EACH (link, &engine->revisions)
        flush(engine, CONTAINER_OF(link, struct episode, link));
}

void alerts_end_episodes(struct engine *engine, struct episodes *episodes)
{
    for (size_t i = 0; i < ALERT_KIND_COUNT; i++)
        end_episode(engine, &episodes->of[i]);
}
