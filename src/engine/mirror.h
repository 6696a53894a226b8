/*
 * The mirror of allowed names and the clock that refreshes it. Reading it changes nothing. Fetches
 * run in lanes with places of their own, so that what goes on in one cannot delay or reorder
 * another.
 */
#pragma once

#include "dnsmoat/base/list.h"
#include "dnsmoat/engine/engine.h"

#include "dnsmoat/base/heap.h"
#include "keyed.h"

enum lane_name {
    LANE_PREFETCH,
    LANE_LEASE,
    LANE_OPENING, /* a lease's first fetch, which must leave on the tick that was paid for */
    LANE_TRUSTED,
    LANE_COUNT,
};

/* What an entry mirrors. */
struct subject {
    enum route route;
    const char *upstream;
    const struct type_set *types;
    const uint8_t *name;
};

/* One type of an entry. */
struct slot {
    struct appointment appointment;
    struct entry *entry;
    struct flight *flight;
    struct answer *answer; /* the last good one */
    int64_t refresh_at;
    int64_t usable_until;
    int64_t backoff;
    uint16_t type;
    bool awaited; /* readers should wait for the fetch to come */
};

struct entry {
    struct span key;
    struct list link;       /* among the entries of its route, oldest first */
    struct list waiters;    /* moved to the mirror's `woken` when there is news */
    struct list holds;      /* a lease's; the mirror only initialises it */
    struct subject subject; /* points into the entry */
    struct type_set types;
    int64_t until;      /* nothing is fetched from then on */
    unsigned approvals; /* reasons to keep a prefetched entry: approvals, and a rule */
    bool listed;
    bool unopened; /* a lease that is being paid for: nothing of it may leave yet */
    struct slot slots[];
};

struct flight {
    bool busy;
    enum lane_name lane;
    struct slot *slot; /* NULL once its entry has gone */
    char upstream[UPSTREAM_NAME_SIZE];
};

typedef void mirror_sender(void *context, const char *upstream, const struct question *question,
                           uint64_t token);

struct mirror {
    struct table entries;
    struct list by_route[ROUTE_TRUSTED + 1];
    size_t counts[ROUTE_TRUSTED + 1];
    struct heap queues[LANE_COUNT];
    size_t busy[LANE_COUNT];
    struct flight flights[ENGINE_FETCH_LIMIT];
    int64_t refresh_floor;
    struct list *woken;
    mirror_sender *send;
    void *context;
};

void mirror_init(struct mirror *mirror, struct list *woken, mirror_sender *send, void *context);
void mirror_free(struct mirror *mirror);

void subject_add_to_key(const struct subject *subject, struct key *key);

struct entry *mirror_find(const struct mirror *mirror, const struct subject *subject);
/* The entry is fetched only once it has been scheduled or opened. */
struct entry *mirror_add(struct mirror *mirror, const struct subject *subject, int64_t until);
void mirror_remove(struct mirror *mirror, struct entry *entry);

/* Queues a fetch of each type that has no good answer and is not under way. */
void mirror_schedule(struct mirror *mirror, struct entry *entry, int64_t now);

/* Finds or adds a prefetched entry; drops one that neither a rule nor an approval wants. */
struct entry *mirror_prefetch(struct mirror *mirror, const struct subject *subject, int64_t now);
void mirror_drop_unwanted(struct mirror *mirror, struct entry *entry);

/* Sends a new lease's questions at once. They must fit into mirror_opening_room. */
void mirror_open(struct mirror *mirror, struct entry *entry);
size_t mirror_opening_room(const struct mirror *mirror);
/* Each lease with first fetches under way, once for each of them. */
typedef void mirror_visitor(void *context, const struct entry *entry);
void mirror_visit_opening(const struct mirror *mirror, mirror_visitor *visit, void *context);

/* Queues what a name on a trusted route needs. NULL when the cache is full of names being fetched.
 */
struct entry *mirror_demand(struct mirror *mirror, const struct subject *subject, int64_t now);

/* Starts what is due and has a place. Returns when to call again, completions aside. */
int64_t mirror_advance(struct mirror *mirror, int64_t now);
void mirror_complete(struct mirror *mirror, uint64_t token, struct answer *answer, int64_t now);

/* Whether a reader should wait: a first fetch is to come, or a trusted answer has run out. */
bool entry_is_awaited(const struct entry *entry, int64_t now);
/* NULL when there is no answer, or it is too stale to give out. */
const struct answer *slot_answer(const struct slot *slot, int64_t now);
