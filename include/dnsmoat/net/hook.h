/*
 * Runs the on-event program once for each event, with the event on standard input: no shell, no
 * arguments, and on a thread of its own. A run waits for the one before it unless that is slow, so
 * a quick program sees events in order. Failures are said on standard error, at a limited rate.
 */
#pragma once

#include <stddef.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/net/spawner.h"

#define HOOK_TIMEOUT (10 * SECOND)
#define HOOK_GRACE (2 * SECOND)

enum {
    /* Urgent and other events have a queue each. An event that finds its queue full is dropped. */
    HOOK_QUEUE_LIMIT = 1024,
    /* Runs at a time. The last place is kept for urgent events. */
    HOOK_RUN_LIMIT = SPAWNER_RUN_LIMIT,
};

struct hook;

/*
 * Borrows the socket to a spawner. A run that takes longer than `timeout` has its process group
 * killed. Starts with no program.
 */
struct hook *hook_create(int spawner, int64_t timeout);
/* Gives queued and running events up to `grace`, then kills and drops what is left. */
void hook_free(struct hook *hook, int64_t grace);

/* A path, which is copied, for every run from now on. With NULL, events are ignored. */
void hook_set_program(struct hook *hook, const char *program);

/* Copies the line, and ends it if need be. Never waits. Urgent events go ahead of all others. */
void hook_send(struct hook *hook, const char *line, bool urgent);

struct hook_statistics {
    uint64_t succeeded;
    uint64_t failed; /* could not start, ended badly, or timed out */
    uint64_t dropped;
    size_t queued;
};

struct hook_statistics hook_statistics(struct hook *hook);
