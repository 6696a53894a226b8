/* What the zone tests share. Each runs in a scratch folder. */
#pragma once

#include "../testing.h"

#include <stdbool.h>

#include <ldns/ldns.h>

#include "dnsmoat/zone/zone.h"

#define ZONE_HEAD "$ORIGIN example.\n@ 300 SOA ns admin 1 2 3 4 5\n"

static inline struct zone *load_text(const char *text, const char *origin, struct report *report)
{
    struct name name = test_name(origin != NULL ? origin : ".");
    test_write_file("z", text);
    return zone_load("z", origin != NULL ? &name : NULL, (struct place){"conf", 7}, report);
}

static inline struct zone *load_good(const char *text, const char *origin)
{
    struct report report = {0};
    struct zone *zone = load_text(text, origin, &report);
    if (zone == NULL)
        fail_msg("%s\n%s", text, buffer_text(&report.errors));
    report_free(&report);
    return zone;
}

static inline void assert_refused(const char *text, const char *origin, const char *message)
{
    struct report report = {0};
    if (load_text(text, origin, &report) != NULL)
        fail_msg("this loaded:\n%s", text);
    assert_contains(buffer_text(&report.errors), message);
    report_free(&report);
}

static inline struct zone_answer ask(const struct zone *zone, const char *text, uint16_t type)
{
    struct name name = test_name(text);
    return zone_lookup(zone, name.wire, type);
}

/* Whether `record` at `owner` is the one that ldns reads from a plain, absolute `line`. */
static inline bool record_is(const uint8_t *owner, const struct record *record, const char *line)
{
    ldns_rr *expected = NULL;
    assert_int_equal(ldns_rr_new_frm_str(&expected, line, 0, NULL, NULL), LDNS_STATUS_OK);
    ldns_buffer *data = ldns_buffer_new(512);
    ldns_rr_rdata2buffer_wire(data, expected);
    bool same = name_equal(owner, ldns_rdf_data(ldns_rr_owner(expected))) &&
                record->type == ldns_rr_get_type(expected) &&
                record->ttl == ldns_rr_ttl(expected) &&
                record->size == ldns_buffer_position(data) &&
                memcmp(record->data, ldns_buffer_begin(data), record->size) == 0;
    ldns_buffer_free(data);
    ldns_rr_free(expected);
    return same;
}

struct search {
    const char *line;
    size_t found;
};

static inline void count_match(void *context, const uint8_t *owner, const struct record *record)
{
    struct search *search = context;
    search->found += record_is(owner, record, search->line);
}

static inline void assert_holds(const struct zone *zone, const char *line)
{
    struct search search = {line, 0};
    zone_visit(zone, count_match, &search);
    if (search.found != 1)
        fail_msg("the zone holds %zu of: %s", search.found, line);
}
