/* HTTP for monitoring: GET or HEAD of /metrics, and of /health or /healthz. */
#pragma once

#include "dnsmoat/base/address.h"
#include "dnsmoat/net/loop.h"

enum {
    /* Past this, the oldest connection is closed. */
    METRICS_CONNECTION_LIMIT = 16
};

/* The callbacks run on the loop, and must not call metrics_free. */
struct metrics_handler {
    void *context;
    /* Adds Prometheus text. */
    void (*write_metrics)(void *context, struct buffer *out);
    /* Adds plain text. True gives status 200, false 503. */
    bool (*write_health)(void *context, struct buffer *out);
};

struct metrics;

/* Binds, before privileges are dropped. Returns the socket, or -1. */
int metrics_socket_open(const struct endpoint *endpoint, struct error *error);

/* Takes the socket over, even when it fails and returns NULL. */
struct metrics *metrics_create(struct loop *loop, int socket, struct metrics_handler handler,
                               struct error *error);
void metrics_free(struct metrics *metrics);
