/* Tells a service manager what the daemon is doing, by the datagrams of sd_notify(3). */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

/* A zeroed one tells nobody. A message that cannot be sent is a warning, and stops nothing. */
struct supervisor {
    int socket;
    struct sockaddr_un address;
    socklen_t address_size; /* 0 when there is no manager */
};

/*
 * Takes NOTIFY_SOCKET out of the environment, so that no hook inherits it. Call it before there are
 * threads.
 */
void supervisor_open(struct supervisor *supervisor);
void supervisor_close(struct supervisor *supervisor);

/* Ends a start or a reload. `status` is one line for `systemctl status`. */
void supervisor_ready(const struct supervisor *supervisor, const char *status);
void supervisor_reloading(const struct supervisor *supervisor);
void supervisor_stopping(const struct supervisor *supervisor);
