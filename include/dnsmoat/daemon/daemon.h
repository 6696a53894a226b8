/* The running resolver: the engine wired to sockets, the store and the clock. */
#pragma once

#include "dnsmoat/policy/policy.h"

/*
 * Serves until SIGTERM or SIGINT, and returns the exit status. Takes `policy` over; a reload reads
 * `sources` again.
 */
int daemon_serve(struct policy *policy, const struct policy_sources *sources);
