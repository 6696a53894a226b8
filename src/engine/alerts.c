#include "alerts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

/* An episode that never pauses is told again this often, so that it cannot hide a later one. */
#define EPISODE_LONGEST (6 * HOUR)

enum {
    SIGNS_TOLD_IN_A_SECOND = 4096,
    /* An episode this slow is told in full, whatever the others do. */
    SIGNS_ALWAYS_TOLD = 8,
    SIGNS_BETWEEN_TELLINGS = 256,
};

static const struct {
    const char *name;
    int64_t quiet_time; /* a pause this long ends an episode */
    const char *signs;  /* what they are called, where their number tells something */
} kinds[ALERT_KIND_COUNT] = {
    [ALERT_HIGH_SCORE] = {"high-score", 10 * MINUTE, "high-scoring names"},
    [ALERT_BUDGET_LOW] = {"budget-low", HOUR, NULL},
    [ALERT_BUDGET_EMPTY] = {"budget-empty", HOUR, NULL},
    [ALERT_BAD_ANSWER] = {"bad-answer", 10 * MINUTE, "blocked queries"},
    [ALERT_BASELINE] = {"baseline", 10 * MINUTE, NULL},
    [ALERT_UPSTREAM_DOWN] = {"upstream-down", 10 * MINUTE, NULL},
};

struct episode {
    struct list link; /* among the engine's revisions, or alone */
    enum alert_kind kind;
    int64_t began;
    int64_t last_sign;
    uint64_t signs;
    struct pace pace;
    unsigned weight; /* of the evidence in `notice` */
    struct notice notice;
};

const char *alert_kind_name(size_t kind)
{
    return kind < ALERT_KIND_COUNT ? kinds[kind].name : NULL;
}

static void flush(struct engine *engine, struct episode *episode)
{
    if (list_is_empty(&episode->link))
        return;
    list_remove(&episode->link);
    struct notice notice = episode->notice;
    const char *signs = kinds[episode->kind].signs;
    size_t length = strlen(notice.text);
    if (signs != NULL && episode->signs > episode->weight)
        snprintf(notice.text + length, sizeof(notice.text) - length, "; %" PRIu64 " %s in all",
                 episode->signs, signs);
    engine_notify(engine, &notice);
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
    episode->kind = sign.kind;
    episode->began = engine->now;
    notice_init(&episode->notice, NOTICE_ALERT, kinds[sign.kind].name, engine->wall, sign.agent,
                sign.name);
    return episode;
}

static uint64_t add_to_pace(struct pace *pace, int64_t now)
{
    if (pace->second != now / SECOND)
        *pace = (struct pace){.second = now / SECOND};
    return ++pace->signs;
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
    if (episode->notice.revised && list_is_empty(&episode->link))
        list_append(&engine->revisions, &episode->link);
    bool is_busy = add_to_pace(&episode->pace, engine->now) > SIGNS_ALWAYS_TOLD;
    bool in_flood = add_to_pace(&engine->pace, engine->now) > SIGNS_TOLD_IN_A_SECOND && is_busy;
    if (sign.weight < episode->weight || (in_flood && episode->signs % SIGNS_BETWEEN_TELLINGS != 0))
        return false;
    episode->weight = sign.weight;
    return true;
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
    }
}

bool alerts_is_told(const struct episodes *episodes, enum alert_kind kind)
{
    return episodes->of[kind] != NULL && episodes->of[kind]->notice.revised;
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
