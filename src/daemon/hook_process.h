/* The process that starts on-event programs, which thus do not inherit the daemon's confinement. */
#pragma once

#include <sys/types.h>

#include "dnsmoat/base/report.h"

struct hook_process {
    pid_t pid; /* 0 if it was not started */
    int socket;
};

struct daemon;

/* After the change of user, and before confinement and any thread. */
bool hook_process_start(struct daemon *daemon, struct error *error);
void hook_process_stop(struct hook_process *process);
