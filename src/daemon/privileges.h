/* Giving up root, after the sockets are bound and before any thread starts or packet is read. */
#pragma once

#include "dnsmoat/policy/policy.h"

/* Hands the state folder to the policy's `user`, if it has one, and becomes that user. */
bool privileges_drop(const struct policy *policy, struct report *report);
