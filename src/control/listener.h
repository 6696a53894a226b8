/*
 * The connections of the control socket. Each carries one line and one reply, which ends where the
 * connection does. What they say is the handler's business.
 */
#pragma once

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/process.h"
#include "dnsmoat/control/control.h"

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
    uint64_t number; /* for control_listener_reply; never reused */
    uid_t uid;
    enum process_place place; /* of the client, when it was accepted */
    enum control_flaw flaw;
    /* Without its line feed; empty with a flaw. May contain NULs, and ends with one. */
    const char *line;
    size_t size;
};

struct control_handler {
    void *context;
    /* Calls control_listener_reply once, now or later. The request lasts only until this returns.
     */
    void (*on_request)(void *context, const struct control_request *request);
};

struct control_listener;

/*
 * The socket has mode 0600, or 0660 with a group. A stale one is replaced; one that a daemon
 * listens on is an error. NULL on failure.
 */
struct control_listener *control_listener_create(struct loop *loop, const char *folder, gid_t group,
                                                 struct control_handler handler,
                                                 struct error *error);
/*
 * Removes the socket, and tells each client whose request is unread CONTROL_NOT_TAKEN. The rest can
 * still be answered. The loop must not run again before control_listener_free.
 */
void control_listener_close(struct control_listener *listener);
/* Removes the socket, if that is still to do. */
void control_listener_free(struct control_listener *listener);

/* Copies the reply. One for a client that has gone is dropped. */
void control_listener_reply(struct control_listener *listener, uint64_t number, const char *reply,
                            size_t size);

/* Replaces CONTROL_TIMEOUT for the waits that start from now on. */
void control_listener_set_timeout(struct control_listener *listener, int64_t timeout);
