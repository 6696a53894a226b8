/* Puts data back together from the labels of the names that carried it. */
#pragma once

#include <stdbool.h>

#include "dnsmoat/base/buffer.h"

/* The chosen labels of one name, case kept, with dots between them. */
struct chunk {
    const char *text;
    size_t size; /* less than NAME_WIRE_LIMIT */
};

struct payload {
    struct buffer bytes;
    const char *encoding; /* NULL if none fits: the bytes are then the labels themselves */
    bool by_counter;      /* else in the order of time */
    bool is_text;
    size_t ragged_ends; /* as codec_decode counts them */
    size_t used;        /* chunks */
    size_t missing;     /* counters that were skipped; zero bytes stand for their chunks */
};

/* The chunks, at least one, are distinct and in the order of time. Free `bytes` afterwards. */
struct payload chunks_assemble(struct chunk *chunks, size_t count);
