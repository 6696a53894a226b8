/* What /metrics and /health say. Every label comes from a fixed list or from the configuration. */
#pragma once

#include "dnsmoat/net/metrics.h"

/* Ready when zeroed. */
struct exposition {
    struct metrics *server;
    /* This takes a pass over all agents, which a flood of scrapes must not repeat. */
    double most_spent;
    int64_t next_census; /* steady */
};

struct daemon;

struct metrics_handler exposition_handler(struct daemon *daemon);
