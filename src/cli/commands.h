/* The subcommands of dnsmoat. Each lives in the file of its name, and is listed in main.c. */
#pragma once

#include "dnsmoat/base/command.h"

extern const struct command check_command;
extern const struct command explain_command;
extern const struct command serve_command;
