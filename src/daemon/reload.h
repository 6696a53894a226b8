/* Building a new policy off the loop and swapping it in. A bad one leaves the old in force. */
#pragma once

#include "dnsmoat/base/list.h"
#include "dnsmoat/engine/control.h"
#include "dnsmoat/geo/geo.h"

/* It failed if the report holds an error. The report is gone when this returns. */
typedef void reload_done_function(void *context, const struct report *report);

struct reload {
    struct list asked;   /* callers whose reload has not begun */
    struct list running; /* callers of the one under way */
    /* The worker's, until it is done. */
    struct policy *policy;
    struct geo *geo;
    struct report report;
    bool failed; /* the last one that finished */
};

struct daemon;

void reload_init(struct reload *reload);

/* The files are read after this call, even if a reload is under way. `done` may be NULL. */
void reload_begin(struct daemon *daemon, struct actor actor, reload_done_function *done,
                  void *context);

/* The policy's databases; NULL after reporting an error. */
struct geo *reload_load_geo(const struct policy *policy, struct report *report);
