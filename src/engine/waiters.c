/* A query's way through the engine: from the packet to the reply, with a wait between if need be.
 */
#include <stdlib.h>

#include "internal.h"
#include "respond.h"

/* A little under the two seconds that are promised. */
#define WAIT_TIME (1900 * MILLISECOND)

enum {
    WAITERS_PER_AGENT = 512,
    WAITER_LIMIT = 8192,
    /* An agent may have this many waiting even when the rest have used up the limit. */
    WAITERS_RESERVED = 8,
};

struct waiter {
    struct list link;
    struct list by_age;
    int64_t deadline;
    struct inquiry inquiry;
    uint64_t ticket[ENGINE_TICKET_SIZE / sizeof(uint64_t)];
};

void waiters_init(struct waiters *waiters)
{
    list_init(&waiters->by_age);
    list_init(&waiters->woken);
}

static void remove_waiter(struct waiters *waiters, struct waiter *waiter)
{
    list_remove(&waiter->link);
    list_remove(&waiter->by_age);
    waiters->count--;
    waiter->inquiry.agent->waiting--;
    free(waiter);
}

void waiters_free(struct waiters *waiters)
{
    LIST_EACH (link, &waiters->by_age)
        remove_waiter(waiters, CONTAINER_OF(link, struct waiter, by_age));
}

struct inquiry *waiter_inquiry(struct list *link)
{
    return &CONTAINER_OF(link, struct waiter, link)->inquiry;
}

/* The row is logged before the reply exists, so no answered query can be missing from the log. */
static size_t conclude(struct engine *engine, const struct inquiry *inquiry,
                       const struct decision *decision, uint8_t *packet)
{
    struct query_event event;
    char rule[RULE_TEXT_SIZE];
    char answers[EVENT_ANSWERS_SIZE];
    respond_describe(inquiry, decision, &event, rule, answers);
    engine->actions.log(engine->actions.context, &event);
    size_t size = respond_write(inquiry, decision, packet);
    watch_outcome(engine, inquiry, decision);
    return size;
}

/* Asks for what the decision needs, and returns the list to wait on; NULL if it cannot be had. */
static struct list *request_need(struct engine *engine, const struct inquiry *inquiry,
                                 const struct decision *decision)
{
    if (decision->need == NEED_LEASE)
        return claims_join(engine, inquiry, decision);
    struct entry *entry = NULL;
    if (decision->subject.route == ROUTE_TRUSTED) {
        entry = mirror_demand(&engine->mirror, &decision->subject, engine->now);
        engine_wake_by(engine, engine->now);
    } else {
        entry = mirror_find(&engine->mirror, &decision->subject);
    }
    return entry != NULL ? &entry->waiters : NULL;
}

static bool has_room(const struct engine *engine, const struct agent *agent)
{
    if (engine->stopped || agent->waiting >= WAITERS_PER_AGENT)
        return false;
    return engine->waiters.count < WAITER_LIMIT ||
           (agent->waiting < WAITERS_RESERVED && agent->tenure != TENURE_TRANSIENT);
}

/* Decides the query, and returns the list that it must wait on; NULL when the decision is final. */
static struct list *decide_or_wait(struct engine *engine, struct inquiry *inquiry, bool may_wait,
                                   struct decision *decision)
{
    decide(engine, inquiry, decision);
    if (decision->need == NEED_NOTHING)
        return gates_admit(engine, inquiry, may_wait, decision);
    struct list *list = may_wait ? request_need(engine, inquiry, decision) : NULL;
    if (list == NULL) {
        inquiry->out_of_time = true;
        decide(engine, inquiry, decision);
        gates_admit(engine, inquiry, false, decision);
    }
    return list;
}

static void start_waiting(struct engine *engine, const struct inquiry *inquiry,
                          const struct arrival *arrival, struct list *list)
{
    struct waiter *waiter = memory_zeroed(1, sizeof(*waiter));
    waiter->deadline = engine->now + WAIT_TIME;
    waiter->inquiry = *inquiry;
    memcpy(waiter->ticket, arrival->ticket, SMALLER(arrival->ticket_size, sizeof(waiter->ticket)));
    list_append(list, &waiter->link);
    list_append(&engine->waiters.by_age, &waiter->by_age);
    engine->waiters.count++;
    inquiry->agent->waiting++;
    engine_wake_by(engine, waiter->deadline);
}

static size_t refuse_over_rate(struct engine *engine, const struct inquiry *inquiry,
                               uint8_t *packet)
{
    engine->totals.rate_limited++;
    inquiry->agent->queries++;
    inquiry->agent->denials++;
    engine->actions.count_rate_limited(engine->actions.context, inquiry->agent->name);
    if (inquiry->form == RCODE_NONE)
        return 0;
    struct reply reply;
    reply_begin(&reply, &inquiry->query, NULL, packet, DNS_PLAIN_UDP_LIMIT);
    return reply_finish(&reply, RCODE_REFUSED, 0, EXTENDED_PROHIBITED);
}

size_t engine_query(struct engine *engine, const struct arrival *arrival, const uint8_t *packet,
                    size_t size, uint8_t *reply, struct moment now)
{
    engine_set_time(engine, now);
    struct identity identity = agents_identify(engine, arrival->listener, &arrival->client);
    struct inquiry inquiry;
    inquiry.form = query_parse(&inquiry.query, packet, size);
    inquiry.client = arrival->client;
    inquiry.transport = arrival->transport;
    inquiry.listener = arrival->listener;
    inquiry.profile = identity.profile;
    inquiry.agent = agents_meet(engine, identity, arrival);
    const struct profile *limits =
        identity.profile != NULL ? identity.profile : engine->policy->top;
    if (!agent_within_rate(inquiry.agent, limits->rate_limit, engine->now))
        return refuse_over_rate(engine, &inquiry, reply);

    inquiry_prepare(engine, &inquiry);
    watch_score(engine, &inquiry);
    struct decision decision;
    struct list *list =
        decide_or_wait(engine, &inquiry, has_room(engine, inquiry.agent), &decision);
    if (list == NULL)
        return conclude(engine, &inquiry, &decision, reply);
    start_waiting(engine, &inquiry, arrival, list);
    return ENGINE_LATER;
}

static void resume(struct engine *engine, struct waiter *waiter)
{
    struct inquiry *inquiry = &waiter->inquiry;
    struct decision decision;
    list_remove(&waiter->link);
    inquiry_refresh(engine, inquiry);
    bool may_wait = engine->now < waiter->deadline && !engine->stopped;
    struct list *list = decide_or_wait(engine, inquiry, may_wait, &decision);
    if (list != NULL) {
        list_append(list, &waiter->link);
        return;
    }
    uint8_t packet[DNS_MESSAGE_LIMIT];
    size_t size = conclude(engine, inquiry, &decision, packet);
    engine->actions.reply(engine->actions.context, waiter->ticket, packet, size);
    remove_waiter(&engine->waiters, waiter);
}

static void wake(struct waiters *waiters, struct waiter *waiter)
{
    list_remove(&waiter->link);
    list_append(&waiters->woken, &waiter->link);
}

void waiters_reconsider(struct engine *engine)
{
    LIST_EACH (link, &engine->waiters.by_age) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, by_age);
        inquiry_refresh(engine, &waiter->inquiry);
        wake(&engine->waiters, waiter);
    }
    engine_wake_by(engine, engine->now);
}

void waiters_advance(struct engine *engine)
{
    struct waiters *waiters = &engine->waiters;
    LIST_EACH (link, &waiters->by_age) {
        struct waiter *waiter = CONTAINER_OF(link, struct waiter, by_age);
        if (engine->now < waiter->deadline && !engine->stopped) {
            engine_wake_by(engine, waiter->deadline);
            break;
        }
        wake(waiters, waiter);
    }
    while (!list_is_empty(&waiters->woken))
        resume(engine, CONTAINER_OF(waiters->woken.next, struct waiter, link));
}
