/* The options that commands share. */
#pragma once

#include "dnsmoat/policy/configuration.h"

/* --config FILE (-c), --line LINE (-e; may repeat) and --state DIR. */
extern const struct command_option configuration_options[];
/* --json. */
extern const struct command_option json_options[];
