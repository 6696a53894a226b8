/*
 * The control socket in the state folder, and its client. A connection carries one line and one
 * reply, which ends where the connection does. What they say is the caller's business.
 */
#pragma once

#include <sys/types.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/net/loop.h"

#define CONTROL_SOCKET_NAME "control.sock"
#define CONTROL_NO_GROUP ((gid_t)-1)
/* For a client to send its line, and then to take each part of the reply. */
#define CONTROL_TIMEOUT (10 * SECOND)

enum {
    CONTROL_LINE_LIMIT = 64 * 1024, /* without the line feed */
    /* Past this, the oldest client that has sent no request is closed, or else the newcomer. */
    CONTROL_CONNECTION_LIMIT = 64,
};

enum control_flaw {
    CONTROL_WHOLE,
    CONTROL_TOO_LONG,
    CONTROL_UNTERMINATED,
};

struct control_request {
    uint64_t number; /* for control_reply; never reused */
    uid_t uid;
    enum control_flaw flaw;
    /* Without its line feed; empty with a flaw. May hold NULs, and ends with one. */
    const char *line;
    size_t size;
};

struct control_handler {
    void *context;
    /* Calls control_reply once, now or later. The request lasts only until this returns. */
    void (*on_request)(void *context, const struct control_request *request);
};

struct control;

/*
 * The socket has mode 0600, or 0660 with a group. A stale one is replaced; one that a daemon
 * listens on is an error. NULL on failure.
 */
struct control *control_create(struct loop *loop, const char *folder, gid_t group,
                               struct control_handler handler, struct error *error);
/* Removes the socket. */
void control_free(struct control *control);

/* Copies the reply. One for a client that has gone is dropped. */
void control_reply(struct control *control, uint64_t number, const char *reply, size_t size);

/* Replaces CONTROL_TIMEOUT for the waits that start from now on. */
void control_set_timeout(struct control *control, int64_t timeout);

enum control_outcome {
    CONTROL_ANSWERED,
    CONTROL_NO_FOLDER,
    CONTROL_NO_DAEMON, /* the socket is missing or stale */
    CONTROL_DENIED,
    CONTROL_FAILED,
};

/*
 * Sends the line, ending it if need be, and adds the whole reply to `reply`. Blocks for at most
 * `timeout`, and needs no loop. Sets `error` with every outcome but CONTROL_ANSWERED. A daemon that
 * dies while replying leaves the reply cut short, which only its own format can show.
 */
enum control_outcome control_ask(const char *folder, const char *line, int64_t timeout,
                                 struct buffer *reply, struct error *error);
