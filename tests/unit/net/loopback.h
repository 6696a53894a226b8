/* Running a loop in steps, and sockets on loopback, so that one thread can play both ends. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../testing.h"
#include "dnsmoat/base/clock.h"
#include "dnsmoat/net/server.h"

#define RUN_UNTIL(loop, condition)                                                                 \
    for (int64_t give_up = clock_now().steady + 30 * SECOND; !(condition);                         \
         run_for(loop, MILLISECOND))                                                               \
    assert_true(clock_now().steady < give_up)

static inline void stop_loop(void *loop)
{
    loop_stop(loop);
}

static inline void run_for(struct loop *loop, int64_t duration)
{
    struct timer *timer = timer_new(loop, stop_loop, loop);
    timer_set(timer, clock_now().steady + duration);
    loop_run(loop);
    timer_free(timer);
}

static inline struct loop *new_loop(void)
{
    struct error error;
    struct loop *loop = loop_create(&error);
    assert_non_null(loop);
    return loop;
}

static inline struct endpoint bound_endpoint(int socket)
{
    struct sockaddr_storage name = {0};
    socklen_t size = sizeof(name);
    assert_int_equal(getsockname(socket, (struct sockaddr *)&name, &size), 0);
    return endpoint_from_socket((struct sockaddr *)&name);
}

/* Opens UDP and TCP on one free port. Skips the test where the address is missing. */
static inline struct endpoint open_pair(struct listener_sockets *sockets, const char *address)
{
    struct error error;
    struct endpoint endpoint;
    do {
        endpoint = (struct endpoint){.address = test_address(address)};
        if (!listener_sockets_open(sockets, &endpoint, &error))
            skip();
        endpoint = bound_endpoint(sockets->tcp);
        listener_sockets_close(sockets);
    } while (!listener_sockets_open(sockets, &endpoint, &error));
    return endpoint;
}

static inline int connect_from(const char *source, struct endpoint target, int type)
{
    struct sockaddr_storage name;
    socklen_t size = endpoint_to_socket(&(struct endpoint){.address = test_address(source)}, &name);
    int client = socket(name.ss_family, type, 0);
    assert_int_equal(bind(client, (struct sockaddr *)&name, size), 0);
    size = endpoint_to_socket(&target, &name);
    assert_int_equal(connect(client, (struct sockaddr *)&name, size), 0);
    return client;
}

static inline void send_bytes(int socket, const void *data, size_t size)
{
    assert_int_equal(send(socket, data, size, 0), size);
}

#define SEND(socket, literal) send_bytes(socket, literal, sizeof(literal) - 1)

static inline bool is_closed(int socket)
{
    char byte = 0;
    ssize_t size = recv(socket, &byte, 1, MSG_DONTWAIT | MSG_PEEK);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

/* Adds what has arrived. Returns whether the stream has ended. */
static inline bool drain(int socket, struct buffer *out)
{
    char bytes[4096];
    ssize_t size = 0;
    while ((size = recv(socket, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0)
        buffer_append(out, bytes, (size_t)size);
    return size == 0 || errno != EAGAIN;
}

static inline void expect_bytes(struct loop *loop, int socket, const void *bytes, size_t size)
{
    struct buffer got = {0};
    RUN_UNTIL(loop, drain(socket, &got) || got.length >= size);
    assert_int_equal(got.length, size);
    assert_memory_equal(got.data, bytes, size);
    buffer_free(&got);
}

#define EXPECT(loop, socket, literal) expect_bytes(loop, socket, literal, sizeof(literal) - 1)
