/* The inside of a zone, and how the readers of both file formats fill one. */
#pragma once

#include "dnsmoat/base/table.h"
#include "dnsmoat/base/units.h"
#include "dnsmoat/zone/zone.h"

enum {
    ZONE_RECORD_LIMIT = 2000000, /* as written, duplicates included */
    ZONE_NAME_LIMIT = 4000000,   /* empty non-terminals included */
    ZONE_DEFAULT_TTL = 60,
};

#define ZONE_DATA_LIMIT (256 * MIB)

struct record_set {
    const struct record *records;
    size_t count;
};

/* A name that exists. An empty non-terminal has no sets. */
struct node {
    const uint8_t *wire;
    const struct record_set *sets;
    uint32_t set_count;
    uint32_t order; /* of first appearance */
    bool has_cname;
    bool has_dname;
    bool has_ns;
    bool has_ptr;
    bool excludes_cname;
};

struct zone {
    struct arena arena;
    struct table nodes;
    const uint8_t *apex;
    const struct record *soa;
    /* Side by side, an owner's records together. */
    struct record *records;
    const uint8_t **owners;
    size_t record_count;
};

struct builder {
    struct zone *zone;
    struct report *report;
    size_t earlier_errors;
    struct arena scratch; /* released when the zone is finished */
    struct table distinct;
    struct draft **drafts;
    size_t draft_count;
    size_t capacity;
    size_t offered_records;
    size_t offered_bytes;
    bool stopped; /* an error was reported after which reading on is useless */
};

void builder_init(struct builder *builder, struct report *report);

/* Copies the record. `owner` is in lower case; `place.file` lasts until the zone is finished. */
bool builder_add(struct builder *builder, const struct name *owner, const struct record *record,
                 struct place place);

bool builder_has_failed(const struct builder *builder);

/* Releases the builder. `apex` is NULL for a hosts file. NULL if any error has been reported. */
struct zone *builder_finish(struct builder *builder, const struct name *apex);

struct node *zone_node(const struct zone *zone, const uint8_t *wire);
