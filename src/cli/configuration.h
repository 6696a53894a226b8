/* The options that commands share, and the policy that they name. */
#pragma once

#include "dnsmoat/base/command.h"
#include "dnsmoat/policy/policy.h"

/* --config FILE (-c), --line LINE (-e; may repeat) and --state DIR. */
extern const struct command_option configuration_options[];
/* --json. */
extern const struct command_option json_options[];

/* The caller frees the `lines` array; the strings belong to the arguments. */
struct policy_sources configuration_sources(const struct arguments *arguments);

/* Prints the warnings and errors. NULL after an error. */
struct policy *configuration_load(const struct arguments *arguments);
