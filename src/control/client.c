#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dnsmoat/base/paths.h"
#include "dnsmoat/net/stream.h"
#include "socket_file.h"

#define CONNECT_RETRY (10 * MILLISECOND)

static enum control_outcome explain_failure(const char *folder, int number, struct error *error)
{
    if (number == EACCES || number == EPERM) {
        char *closed = path_closed_folder(folder);
        if (closed != NULL)
            error_set(error, "cannot reach the state folder %s: " PATH_CLOSED_ADVICE, folder,
                      closed);
        else
            error_set(error,
                      "permission denied for %s/%s; run this as the daemon's user or as root",
                      folder, CONTROL_SOCKET_NAME);
        free(closed);
        return CONTROL_DENIED;
    }
    if (number == ENOENT || number == ECONNREFUSED) {
        error_set(error, "no daemon is running with the state folder %s", folder);
        return CONTROL_NO_DAEMON;
    }
    error_set(error, "cannot reach the daemon at %s/%s: %s", folder, CONTROL_SOCKET_NAME,
              number == EAGAIN ? "it takes no connections" : strerror(number));
    return CONTROL_FAILED;
}

/* An exchange under way. */
struct call {
    struct control_exchange *exchange;
    int socket; /* -1 before it is connected */
    bool is_over;
    struct byte_queue request;
    struct byte_queue received;
};

static void end_call(struct call *call, enum control_outcome outcome)
{
    if (call->socket >= 0)
        close(call->socket);
    call->socket = -1;
    call->is_over = true;
    call->exchange->outcome = outcome;
    call->exchange->reply = call->received.buffer;
    byte_queue_free(&call->request);
}

/* A full backlog, or a lack of descriptors, is waited out unless this is the last try. */
static void connect_call(struct call *call, bool is_last_try)
{
    struct control_exchange *exchange = call->exchange;
    int folder = control_folder_open(exchange->folder);
    if (folder < 0 && (errno == ENOENT || errno == ENOTDIR)) {
        error_set(&exchange->error, "there is no state folder %s", exchange->folder);
        end_call(call, CONTROL_NO_FOLDER);
        return;
    }
    if (folder >= 0)
        call->socket = control_socket_connect(folder, exchange->folder);
    int number = errno;
    if (folder >= 0)
        close(folder);
    if (call->socket >= 0)
        buffer_format(&call->request.buffer, "%s%s", exchange->line,
                      strchr(exchange->line, '\n') == NULL ? "\n" : "");
    else if (is_last_try || (number != EAGAIN && number != EMFILE))
        end_call(call, explain_failure(exchange->folder, number, &exchange->error));
}

/* A call that was turned away ends as it would have a moment later. */
static enum control_outcome judge_reply(const struct call *call)
{
    struct control_exchange *exchange = call->exchange;
    const struct buffer *received = &call->received.buffer;
    size_t size = byte_queue_size(&call->received);
    if (size == 0) {
        error_set(&exchange->error, "the daemon closed the connection without a reply");
        return CONTROL_DROPPED;
    }
    return strcmp(buffer_text(received) + received->length - size, CONTROL_NOT_TAKEN) == 0
               ? explain_failure(exchange->folder, ENOENT, &exchange->error)
               : CONTROL_ANSWERED;
}

static void advance_call(struct call *call, bool is_last_try)
{
    struct error *error = &call->exchange->error;
    if (call->socket < 0)
        connect_call(call, is_last_try);
    if (call->socket < 0)
        return;
    /* A daemon that refuses a request stops reading it, and still replies. */
    if (!stream_send(call->socket, &call->request))
        byte_queue_free(&call->request);
    if (stream_receive(call->socket, &call->received) != STREAM_OPEN) {
        end_call(call, judge_reply(call));
    } else if (is_last_try) {
        error_set(error, "the daemon did not reply in time; it may still do what was asked");
        end_call(call, CONTROL_FAILED);
    }
}

void control_ask_all(struct control_exchange *exchanges, size_t count, int64_t timeout)
{
    int64_t deadline = clock_now().steady + timeout;
    struct call *calls = memory_zeroed(count + 1, sizeof(*calls));
    struct pollfd *sockets = memory_zeroed(count + 1, sizeof(*sockets));
    for (size_t i = 0; i < count; i++) {
        struct buffer *reply = &exchanges[i].reply;
        calls[i] = (struct call){&exchanges[i], -1, .received = {*reply, reply->length}};
    }
    for (bool is_busy = true; is_busy;) {
        int64_t left = deadline - clock_now().steady;
        int64_t wait = left;
        size_t watched = 0;
        is_busy = false;
        for (struct call *call = calls; call < calls + count; call++) {
            if (!call->is_over)
                advance_call(call, left <= 0);
            is_busy |= !call->is_over;
            if (call->socket >= 0)
                sockets[watched++] = (struct pollfd){
                    call->socket, byte_queue_size(&call->request) > 0 ? POLLIN | POLLOUT : POLLIN,
                    0};
            else if (!call->is_over)
                wait = SMALLER(wait, CONNECT_RETRY);
        }
        if (is_busy)
            poll(sockets, watched, (int)SMALLER(wait / MILLISECOND + 1, INT_MAX));
    }
    free(sockets);
    free(calls);
}

enum control_outcome control_ask(const char *folder, const char *line, int64_t timeout,
                                 struct buffer *reply, struct error *error)
{
    struct control_exchange exchange = {folder, line, .reply = *reply};
    control_ask_all(&exchange, 1, timeout);
    *reply = exchange.reply;
    *error = exchange.error;
    return exchange.outcome;
}
