#include "dnsmoat/base/distance.h"

#include <ctype.h>
#include <stdbool.h>

#include "dnsmoat/base/memory.h"

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length, size_t most)
{
    size_t longer = LARGER(a_length, b_length);
    if (longer > DISTANCE_LENGTH_LIMIT || longer - SMALLER(a_length, b_length) > most)
        return most + 1;
    size_t rows[3][DISTANCE_LENGTH_LIMIT + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        size_t least = row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t best = above[j - 1] + !same(a[i - 1], b[j - 1]);
            best = SMALLER(best, SMALLER(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = SMALLER(best, rows[(i - 2) % 3][j - 2] + 1);
            row[j] = best;
            least = SMALLER(least, best);
        }
        if (least > most)
            return most + 1;
    }
    return SMALLER(rows[a_length % 3][b_length], most + 1);
}
