/* One entry of a master file (RFC 1035, section 5.1), split into words that are taken in turn. */
#pragma once

#include "dnsmoat/base/lines.h"
#include "dnsmoat/dns/name.h"

/* Quotes and escapes stay in the text. */
struct word {
    size_t offset;
    unsigned line;
};

/* Set `report` and `place.file`, and zero the rest. */
struct entry {
    struct report *report;
    struct place place; /* of the word last taken */
    bool indented;
    unsigned open_line; /* of a parenthesis not yet closed, else 0 */
    struct buffer text;
    struct word *words;
    size_t count;
    size_t capacity;
    size_t taken;
    /* What relative names are relative to; its length is 0 while that is not known. */
    struct name origin;
    bool lacked_origin;
};

void entry_clear(struct entry *entry);
void entry_free(struct entry *entry);

/* Adds the words of a line. This and every call below that returns false has reported why. */
bool entry_split(struct entry *entry, const char *line, unsigned number);

/* Replaces the entry with the next that has words. Also false, quietly, at the end of the file. */
bool entry_read(struct entry *entry, struct lines *lines);

/* Both give NULL when no word is left. */
const char *entry_peek(const struct entry *entry);
const char *entry_take(struct entry *entry);

bool entry_expect_end(struct entry *entry);

#define entry_error(entry, ...) report_error((entry)->report, (entry)->place, __VA_ARGS__)

/* Each of these gives the value of a word. */
bool entry_name(struct entry *entry, const char *word, struct name *name);
bool entry_number(struct entry *entry, const char *word, uint32_t most, uint32_t *number);
bool entry_seconds(struct entry *entry, const char *word, uint32_t most, uint32_t *seconds);
bool entry_type(struct entry *entry, const char *word, uint16_t *type);
/* Appends the bytes that a word, quoted or not, stands for. */
bool entry_string(struct entry *entry, const char *word, struct buffer *out);
