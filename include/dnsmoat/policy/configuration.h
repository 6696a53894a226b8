/* The options by which a command of either program names a policy. */
#pragma once

#include "dnsmoat/base/command.h"
#include "dnsmoat/policy/policy.h"

/* Two entries for a list of options. */
/* clang-format off */
#define POLICY_OPTIONS(config_help)                                                                \
    {"config", 'c', "FILE", config_help},                                                          \
    {"line", 'e', "LINE", "add a line to the configuration; may repeat"}
/* clang-format on */

bool configuration_is_given(const struct arguments *arguments);

/*
 * The caller frees the `lines` array, which has room for one more; the strings belong to the
 * arguments.
 */
struct policy_sources configuration_sources(const struct arguments *arguments);

/* Prints the warnings and errors. NULL after an error. */
struct policy *configuration_load(const struct arguments *arguments);
