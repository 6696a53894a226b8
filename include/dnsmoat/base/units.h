/* Numbers, sizes and durations as people write them. Each parser takes the whole text or fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Decimal digits only. */
bool number_parse(const char *text, uint64_t most, uint64_t *value);

/* Bytes: 512, 512B, 1.5KiB, 2kB. K, M, G and T alone are binary; kB, MB, GB and TB are decimal. */
bool size_parse(const char *text, uint64_t *bytes);

/* 500ms, 90s, 10m, 1h30m, 30d, 2w; a bare number is seconds. At most 100 years. */
bool duration_parse(const char *text, int64_t *duration);

enum {
    UNIT_TEXT_SIZE = 32
};

/* For people: "1.5 KiB", and "1h30m" (the two largest units). Both return `text`. */
const char *size_format(uint64_t bytes, char text[UNIT_TEXT_SIZE]);
const char *duration_format(int64_t duration, char text[UNIT_TEXT_SIZE]);
