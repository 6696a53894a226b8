/* What one name shows by itself: its entropy, and how much encoded data it seems to hold. */
#pragma once

#include "dnsmoat/dns/name.h"
#include "model.h"

enum encoding {
    ENCODING_HEX,
    ENCODING_BASE32,
    ENCODING_BASE36,
    ENCODING_BASE64,
    ENCODING_COUNT,
};

/* Logarithms and symbols, worked out once. */
struct shape_tables {
    float count_log[NAME_WIRE_LIMIT + 1]; /* n log2(n) */
    uint8_t symbol[UINT8_MAX + 1];
    int16_t cost[MODEL_SYMBOLS][ENCODING_COUNT]; /* in the model's steps */
};

struct shape {
    double entropy;
    unsigned data_bits; /* in the stretch that looks most like an encoding */
    enum encoding encoding;
    unsigned odd_bytes; /* those that no host name holds */
};

void shape_tables_init(struct shape_tables *tables);

/*
 * `wire` is in lower case and `base` points into it. `asked` has the same labels at the same
 * offsets, with their case.
 */
void shape_measure(const struct shape_tables *tables, const uint8_t *wire, const uint8_t *base,
                   const uint8_t *asked, struct shape *shape);

const char *encoding_name(enum encoding encoding);
