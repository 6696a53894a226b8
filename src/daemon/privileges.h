/* Giving up root, after the sockets are bound and before any thread starts or packet is read. */
#pragma once

#include <sys/types.h>

#include "dnsmoat/policy/policy.h"

/*
 * Hands the state folder to the policy's `user`, if it has one, and becomes that user. If there is
 * a `control-group`, it may search the folder, and `control_group` is set.
 */
bool privileges_drop(const struct policy *policy, gid_t *control_group, struct report *report);

/* For a daemon that stays root: makes the state folder while it still may. */
void privileges_prepare_state(const struct policy *policy);

/*
 * Once capabilities are gone. Fails if that has put the state folder out of root's reach, and warns
 * if the configuration can no longer be read.
 */
bool privileges_check_reach(const struct policy *policy, struct error *error);
