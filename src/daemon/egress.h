/* The daemon's side of the egress helper: orders go out in turn, and the loop never waits. */
#pragma once

#include "dnsmoat/base/list.h"
#include "dnsmoat/engine/engine.h"
#include "dnsmoat/sandbox/firewall.h"

struct egress {
    struct firewall helper; /* pid 0: there are no egress sets */
    struct watch *watch;    /* NULL once the helper has ended */
    struct timer *refusal;
    struct list queue;
    size_t unanswered;
    uint64_t last_token;
    bool failing;
};

struct daemon;

/* Before any thread starts and before privileges go. Leaves CAP_NET_ADMIN to the helper alone. */
bool egress_start(struct daemon *daemon, struct report *report);
/* Adds the two egress actions, whose context is the daemon, if there is a helper. */
void egress_connect(struct daemon *daemon, struct engine_actions *actions);
/* Returns when the sets are empty. Before the loop is freed. */
void egress_stop(struct egress *egress);
