/* What one name shows by itself: its entropy, and how much encoded data it seems to hold. */
#pragma once

#include "dnsmoat/dns/name.h"
#include "model.h"

enum encoding {
    ENCODING_HEX,
    ENCODING_BASE32,
    ENCODING_BASE64, /* read without its case, so it stands for base36 and base58 too */
    ENCODING_COUNT,
};

enum {
    /* One more than needed, so that the compiler can weigh all encodings in one vector. */
    ENCODING_LANES = 4
};

/* Logarithms and symbols, worked out once. */
struct shape_tables {
    double count_log[NAME_WIRE_LIMIT + 1]; /* n log2(n) */
    uint8_t symbol[UINT8_MAX + 1];
    /* In the model's steps: what a symbol costs in each encoding, and the data that it carries. */
    int16_t cost[MODEL_SYMBOLS][ENCODING_LANES];
    int16_t data[MODEL_SYMBOLS][ENCODING_LANES];
};

struct shape {
    unsigned data_bits; /* in the stretch that looks most like an encoding */
    enum encoding encoding;
    unsigned odd_bytes; /* those that no host name holds */
};

void shape_tables_init(struct shape_tables *tables);

/* Shannon's, of the bytes of all labels. */
double shape_entropy(const struct shape_tables *tables, const uint8_t *wire);

/* Of a lower-case name. */
struct shape shape_measure(const struct shape_tables *tables, const uint8_t *wire);

/* The bits that letter case seems to carry, given where the base domain starts and ends. */
unsigned shape_case_bits(const uint8_t *asked, size_t base_start, size_t base_end);

const char *encoding_name(enum encoding encoding);
