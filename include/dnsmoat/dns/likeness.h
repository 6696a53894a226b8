/* Whether a name could be taken for one that is trusted. A help to a person, and no proof. */
#pragma once

#include "dnsmoat/dns/domain.h"

/* From the least alarming to the most. */
enum likeness_kind {
    LIKENESS_NONE,
    LIKENESS_ENDING,     /* pypi.com */
    LIKENESS_EMBEDDED,   /* pypi.org.example.net, pypi-mirror.com */
    LIKENESS_SPELLING,   /* pipy.org */
    LIKENESS_CHARACTERS, /* pypl.org, or pypi.org in Cyrillic letters */
};

/* "ending", "embedded", "spelling" or "look-alike"; NULL for none. */
const char *likeness_kind_name(enum likeness_kind kind);

struct likeness;

/* Names are in lower case. `domains` is borrowed. */
struct likeness *likeness_create(struct domains *domains, const uint8_t *name);
void likeness_free(struct likeness *likeness);

/* Compares the name with one more that is trusted. */
void likeness_offer(struct likeness *likeness, const uint8_t *trusted);

/* The most alarming so far. `trusted` is set unless there is none. */
enum likeness_kind likeness_result(const struct likeness *likeness, struct name *trusted);

/* The name with its punycode decoded, not yet made printable; NULL if it has none. */
const char *likeness_unicode(const struct likeness *likeness);
/* The ASCII name that the decoded one passes for; NULL unless all of it does. */
const char *likeness_reads_as(const struct likeness *likeness);
