/* Where notices go: the log's tables and the daemon's own messages. */
#pragma once

#include "dnsmoat/engine/event.h"

struct events {
    int64_t commit_failure_said_at; /* steady; 0 if never */
};

struct daemon;

void events_publish(struct daemon *daemon, const struct notice *notice);

/* Says, now and then, that changes cannot be stored. `failure` is NULL after a success. */
void events_note_commit(struct daemon *daemon, const char *failure);
