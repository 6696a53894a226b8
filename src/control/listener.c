#include "listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dnsmoat/base/list.h"
#include "dnsmoat/net/acceptor.h"
#include "dnsmoat/net/stream.h"
#include "socket_file.h"

enum stage {
    STAGE_READING,
    STAGE_WAITING,
    STAGE_WRITING,
};

struct connection {
    struct control_listener *listener;
    struct list link;
    uint64_t number;
    uid_t uid;
    enum process_place place;
    enum stage stage;
    int socket;
    struct watch *watch;
    struct timer *timer;
    struct byte_queue bytes; /* the request, then the reply */
};

struct control_listener {
    struct loop *loop;
    struct control_handler handler;
    int folder; /* -1 once the socket is removed */
    int socket; /* the acceptor's */
    struct acceptor *acceptor;
    struct list connections; /* oldest first */
    size_t connection_count;
    uint64_t last_number;
    int64_t timeout;
};

static void close_connection(struct connection *connection)
{
    connection->listener->connection_count--;
    list_remove(&connection->link);
    watch_free(connection->watch);
    timer_free(connection->timer);
    byte_queue_free(&connection->bytes);
    free(connection);
}

/* The handler may reply, which can free the connection, so the line is taken from it first. */
static void hand_over(struct connection *connection, enum control_flaw flaw, size_t size)
{
    const struct control_handler handler = connection->listener->handler;
    struct buffer line = connection->bytes.buffer;
    connection->bytes = (struct byte_queue){0};
    connection->stage = STAGE_WAITING;
    watch_set(connection->watch, 0);
    timer_set(connection->timer, TIME_NEVER);
    line.data[size] = '\0';
    const struct control_request request = {
        connection->number, connection->uid, connection->place, flaw, line.data, size};
    handler.on_request(handler.context, &request);
    buffer_free(&line);
}

static void give_up(void *context)
{
    struct connection *connection = context;
    if (connection->stage == STAGE_READING && byte_queue_size(&connection->bytes) > 0)
        hand_over(connection, CONTROL_UNTERMINATED, 0);
    else
        close_connection(connection);
}

static void read_request(struct connection *connection)
{
    size_t searched = byte_queue_size(&connection->bytes);
    enum stream_status status = stream_receive(connection->socket, &connection->bytes);
    const char *text = buffer_text(&connection->bytes.buffer);
    size_t size = byte_queue_size(&connection->bytes);
    const char *end = memchr(text + searched, '\n', size - searched);
    if (end != NULL)
        size = (size_t)(end - text);
    if (size > CONTROL_LINE_LIMIT)
        hand_over(connection, CONTROL_TOO_LONG, 0);
    else if (end != NULL)
        hand_over(connection, CONTROL_WHOLE, size);
    else if (status != STREAM_OPEN)
        give_up(connection);
}

static void write_reply(struct connection *connection)
{
    if (!stream_send(connection->socket, &connection->bytes) ||
        byte_queue_size(&connection->bytes) == 0) {
        close_connection(connection);
        return;
    }
    watch_set(connection->watch, WATCH_WRITE);
    timer_set(connection->timer, clock_now().steady + connection->listener->timeout);
}

static void on_ready(void *context)
{
    struct connection *connection = context;
    if (connection->stage == STAGE_READING)
        read_request(connection);
    else
        write_reply(connection);
}

static bool close_oldest_silent(struct control_listener *listener)
{
    LIST_EACH (link, &listener->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (connection->stage == STAGE_READING) {
            close_connection(connection);
            return true;
        }
    }
    return false;
}

static void on_connection(void *context, int socket, const struct sockaddr *peer)
{
    (void)peer;
    struct control_listener *listener = context;
    struct ucred credentials;
    socklen_t size = sizeof(credentials);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
        (listener->connection_count == CONTROL_CONNECTION_LIMIT &&
         !close_oldest_silent(listener))) {
        close(socket);
        return;
    }
    struct connection *connection = memory_zeroed(1, sizeof(*connection));
    connection->listener = listener;
    connection->number = ++listener->last_number;
    connection->uid = credentials.uid;
    connection->place = process_locate(credentials.pid);
    connection->socket = socket;
    connection->watch = watch_new(listener->loop, socket, on_ready, connection);
    connection->timer = timer_new(listener->loop, give_up, connection);
    watch_set(connection->watch, WATCH_READ);
    timer_set(connection->timer, clock_now().steady + listener->timeout);
    list_append(&listener->connections, &connection->link);
    listener->connection_count++;
}

struct control_listener *control_listener_create(struct loop *loop, const char *folder, gid_t group,
                                                 struct control_handler handler,
                                                 struct error *error)
{
    int descriptor = control_folder_open(folder);
    if (descriptor < 0) {
        error_set(error, "cannot open the state folder %s: %s", folder, strerror(errno));
        return NULL;
    }
    int socket = control_socket_listen(descriptor, folder, group, error);
    if (socket < 0) {
        close(descriptor);
        return NULL;
    }
    struct control_listener *listener = memory_zeroed(1, sizeof(*listener));
    listener->loop = loop;
    listener->handler = handler;
    listener->folder = descriptor;
    listener->socket = socket;
    listener->timeout = CONTROL_TIMEOUT;
    list_init(&listener->connections);
    listener->acceptor =
        acceptor_new(loop, socket, (struct acceptor_handler){listener, on_connection, NULL});
    return listener;
}

/* While it still listens, no other daemon can have put its own socket there. */
static void remove_socket(struct control_listener *listener)
{
    if (listener->folder < 0)
        return;
    unlinkat(listener->folder, CONTROL_SOCKET_NAME, 0);
    close(listener->folder);
    listener->folder = -1;
}

/* Nothing has been sent to it yet, so there is room for the line. */
static void turn_away(int socket)
{
    send(socket, CONTROL_NOT_TAKEN, strlen(CONTROL_NOT_TAKEN), MSG_NOSIGNAL);
}

void control_listener_close(struct control_listener *listener)
{
    remove_socket(listener);
    /* This refuses one that had found the socket already, and leaves the backlog to be accepted. */
    shutdown(listener->socket, SHUT_RD);
    for (int socket; (socket = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        turn_away(socket);
        close(socket);
    }
    LIST_EACH (link, &listener->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (connection->stage == STAGE_READING) {
            turn_away(connection->socket);
            close_connection(connection);
        }
    }
}

void control_listener_free(struct control_listener *listener)
{
    if (listener == NULL)
        return;
    remove_socket(listener);
    acceptor_free(listener->acceptor);
    LIST_EACH (link, &listener->connections)
        close_connection(CONTAINER_OF(link, struct connection, link));
    free(listener);
}

void control_listener_reply(struct control_listener *listener, uint64_t number, const char *reply,
                            size_t size)
{
    LIST_EACH (link, &listener->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (connection->number == number && connection->stage == STAGE_WAITING) {
            connection->stage = STAGE_WRITING;
            buffer_append(&connection->bytes.buffer, reply, size);
            write_reply(connection);
            return;
        }
    }
}

void control_listener_set_timeout(struct control_listener *listener, int64_t timeout)
{
    listener->timeout = timeout;
}
