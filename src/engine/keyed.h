/* Table items whose key is several fields. Each starts with a struct span that points at its key.
 */
#pragma once

#include "dnsmoat/base/table.h"
#include "dnsmoat/dns/name.h"

/* Enough for the longest combination: an agent, an upstream, a set of types and a name. */
enum {
    KEY_LIMIT = 448
};

struct key {
    size_t size;
    uint8_t bytes[KEY_LIMIT];
};

void key_add(struct key *key, const void *data, size_t size);
/* With the terminator, so that one field cannot run into the next. */
void key_add_text(struct key *key, const char *text);

/* The key of something that one agent has to do with one name. */
void key_set_pair(struct key *key, const char *agent, const uint8_t *name);

void keyed_init(struct table *table);
/* A zeroed item of `size` bytes with a copy of the key, already in the table. */
void *keyed_create(struct table *table, size_t size, const void *key, size_t key_size);
void keyed_destroy(struct table *table, void *item);
/* Frees the items and the table. */
void keyed_free(struct table *table);

/* For tables whose key is one text, which is then the item's `key.data`. */
void *keyed_find_text(const struct table *table, const char *text);
void *keyed_create_text(struct table *table, size_t size, const char *text);

/* The items at this moment, ending with NULL, for a walk that removes some. The caller frees it. */
void **keyed_list(const struct table *table);
