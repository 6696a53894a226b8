/* BIND's $GENERATE: a range of numbers, and a record with places for them. */
#pragma once

#include "entry.h"

enum {
    GENERATE_LIMIT = 1048576 /* records from one directive */
};

struct generator {
    uint32_t first;
    uint32_t last;
    uint32_t step;
    struct buffer template;
};

/* Takes the rest of the entry. The caller frees the template, after a failure too. */
bool generator_read(struct generator *generator, struct entry *entry);

/* Replaces `line` with the record for one number. Errors are reported at `entry`. */
bool generator_expand(const struct generator *generator, uint32_t number, struct entry *entry,
                      struct buffer *line);
