/* An aligned table for a terminal. Cells are made printable as they are added. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "dnsmoat/base/buffer.h"

struct column {
    const char *title;
    bool right_aligned;
};

/* Set the first two members and zero the rest. */
struct columns {
    const struct column *layout;
    size_t count;
    struct buffer cells;
    size_t cell_count;
};

/* Adds the next cell; rows wrap by themselves. */
void columns_add(struct columns *columns, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints the titles and the rows, and releases the cells. */
void columns_print(struct columns *columns, FILE *stream);
