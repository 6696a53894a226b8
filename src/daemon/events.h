/* Where notices go: the log's tables, the daemon's own messages and the on-event program. */
#pragma once

#include "log_loss.h"
#include "messages.h"

enum {
    EVENT_ALERT_KIND_LIMIT = 16
};

struct alert_count {
    const char *kind;
    uint64_t count;
};

/* Ready for events_start, or events_free, when zeroed. */
struct events {
    struct hook *hook;
    struct timer *timer;
    struct messages messages;
    struct log_loss log_loss;
    struct alert_count alerts[EVENT_ALERT_KIND_LIMIT];
    size_t alert_kind_count;
    uint64_t requests_shed;         /* not offered to the hook, to leave room for alerts */
    int64_t commit_failure_said_at; /* steady; 0 if never */
};

struct daemon;

/* Once the store is open, and before the engine starts. */
void events_start(struct daemon *daemon);
void events_follow_policy(struct daemon *daemon);
/* Tells what is still untold, while the store is open. */
void events_stop(struct daemon *daemon);
/* Gives the on-event program a moment to finish. */
void events_free(struct events *events);

void events_publish(struct daemon *daemon, const struct notice *notice);

/* Says, now and then, that changes cannot be stored. `failure` is NULL after a success. */
void events_note_commit(struct daemon *daemon, const char *failure);
