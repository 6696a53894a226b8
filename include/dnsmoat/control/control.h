/*
 * The daemon's end of the control socket: one JSON line in; a line for each row, then one with the
 * result, out. The reply to a change waits until the change is on disk, so "done" survives a crash.
 * For the loop's thread.
 */
#pragma once

#include <sys/types.h>

#include "dnsmoat/egress/egress.h"
#include "dnsmoat/engine/admin.h"
#include "dnsmoat/net/loop.h"
#include "dnsmoat/store/store.h"

#define CONTROL_NO_GROUP ((gid_t)-1)

struct control;
struct control_reply;

/* All borrowed. */
struct control_setup {
    struct loop *loop;
    struct engine *engine;
    struct store *store;
    const struct policy *policy; /* its state folder gets the socket */
    int64_t started;             /* the daemon, on the wall clock */
    gid_t group;                 /* that may use the socket; or CONTROL_NO_GROUP */
    void *context;
    /* Starts a reload, which ends in control_reloaded unless control_free comes first. */
    void (*reload)(void *context, struct actor actor, struct control_reply *reply);
    /* Looks at once for what stops all agents from outside the engine. */
    void (*check_stops)(void *context);
    /* Hands the engine's quarantine of all agents, or its end, to the runs in the folder. */
    bool (*pass_on)(void *context, struct error *error);
    /* A number for control_cuts_confirmed; 0 if nothing carries connections. */
    uint64_t (*confirm_cuts)(void *context);
    const struct egress *egress; /* or NULL */
};

/* NULL on failure, as when another daemon listens there. */
struct control *control_create(struct control_setup setup, struct error *error);
/*
 * Removes the socket; call it while the state folder is still locked. Those whose changes have been
 * made stay connected, for control_last_committed, and the rest are turned away.
 */
void control_close(struct control *control);
/* After control_close, with no turn of the loop between. */
void control_free(struct control *control);

void control_set_policy(struct control *control, const struct policy *policy);

/* Call after each commit: sends the replies that waited for it. */
void control_committed(struct control *control);
/* The same for the commit that ends a daemon, which has all that was left. `failure` or NULL. */
void control_last_committed(struct control *control, const char *failure);

/* The connections that were cut before confirm_cuts gave this number are closed. */
void control_cuts_confirmed(struct control *control, uint64_t number);

/* The reload failed if the report has an error. Call after its audit row is queued. */
void control_reloaded(struct control_reply *reply, const struct report *report);
