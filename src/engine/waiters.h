/* Queries that wait for a lease or a first fetch. Each is on the list of the thing it waits for. */
#pragma once

#include "decide.h"

struct waiters {
    struct list by_age;
    struct list woken; /* to be decided again */
    size_t count;
};

struct engine;

void waiters_init(struct waiters *waiters);
/* Those that still wait get no reply. */
void waiters_free(struct waiters *waiters);

/* `link` is a member of a list of waiters. */
struct inquiry *waiter_inquiry(struct list *link);

/* Brings every waiting query up to date with the policy, and wakes it. */
void waiters_reconsider(struct engine *engine);

/* Decides again those that were woken, and those whose time is up: all, once the engine stops. */
void waiters_advance(struct engine *engine);
