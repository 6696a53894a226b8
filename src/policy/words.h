/* Splitting a line into words, and guessing which word was meant. */
#pragma once

#include "dnsmoat/base/report.h"

/* A zeroed list is empty and ready. Free `items`. */
struct words {
    char **items; /* point into the line, and end with NULL */
    size_t count;
    size_t capacity;
};

/* Edits `line`. Drops the comment and the padding; "..." or '...' make one word of anything. */
bool words_split(struct words *words, char *line, struct error *error);

/* The value of a word of the form KEY=VALUE, with the key in any case; else NULL. */
char *word_value(char *word, const char *key);

/* Set `typed` and zero the rest, then offer each candidate. */
struct guess {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
    char text[96];
};

void guess_offer(struct guess *guess, const char *candidate);

/* "; did you mean 'x'?", or nothing. */
const char *guess_text(struct guess *guess);
