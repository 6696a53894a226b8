/* Asking a running daemon, through the control socket in its state folder. Needs no loop. */
#pragma once

#include <stdint.h>

#include "dnsmoat/base/report.h"

#define CONTROL_SOCKET_NAME "control.sock"
/* In the message of an order that is worth giving again. */
#define CONTROL_STOPPING "the daemon is stopping"
/*
 * The whole reply to a request that a stopping daemon has done nothing about. Silence would not say
 * that: a daemon may be killed with a change half stored.
 */
#define CONTROL_NOT_TAKEN                                                                          \
    "{\"result\":\"failed\",\"message\":\"" CONTROL_STOPPING ", and did not take the request\"}\n"

enum control_outcome {
    CONTROL_ANSWERED,
    CONTROL_NO_FOLDER,
    CONTROL_NO_DAEMON, /* the socket is missing or stale, or the reply was CONTROL_NOT_TAKEN */
    CONTROL_DENIED,
    CONTROL_DROPPED, /* with no reply, as by a daemon that is killed */
    CONTROL_FAILED,
};

/*
 * Sends the line, ending it if need be, and adds the whole reply to `reply`. Blocks for at most
 * `timeout`. Sets `error` with every outcome but CONTROL_ANSWERED. A daemon that dies while
 * replying leaves the reply cut short, which only its own format can show.
 */
enum control_outcome control_ask(const char *folder, const char *line, int64_t timeout,
                                 struct buffer *reply, struct error *error);

/* Set `folder` and `line`, and zero the rest. The caller frees `reply`. */
struct control_exchange {
    const char *folder;
    const char *line;
    enum control_outcome outcome;
    struct buffer reply;
    struct error error;
};

/* As control_ask for each, all at once, so that a daemon which hangs holds up no other. */
void control_ask_all(struct control_exchange *exchanges, size_t count, int64_t timeout);
