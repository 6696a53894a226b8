/* How far apart two spellings are. */
#pragma once

#include <stddef.h>

enum {
    DISTANCE_LENGTH_LIMIT = 255
};

/*
 * Insertions, deletions, changes and swaps of neighbours, whatever the case. Gives `most` + 1 when
 * more than `most` are needed, or when a text is longer than DISTANCE_LENGTH_LIMIT.
 */
size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length, size_t most);
