/* The rest of the loop: descriptors watched, and calls put off. */
#pragma once

#include "dnsmoat/net/loop.h"

enum {
    WATCH_READ = 1,
    WATCH_WRITE = 2,
};

struct watch;

/*
 * Takes the descriptor over. The callback runs on every turn of the loop for as long as a wanted
 * event or an error stands; it learns which from its own reads and writes.
 */
struct watch *watch_new(struct loop *loop, int descriptor, loop_callback *callback, void *context);
/* Costs nothing when the events are the same as before. */
void watch_set(struct watch *watch, unsigned events);
/* Closes the descriptor. NULL is allowed. */
void watch_free(struct watch *watch);

/* Calls back once the callbacks now running have returned, to free what they may still read. */
void loop_later(struct loop *loop, loop_callback *callback, void *context);
