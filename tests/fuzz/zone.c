/* Master files and hosts files. Each record that loads must be well-formed and can be looked up. */
#include "dnsmoat/zone/zone.h"

#include <stdlib.h>

#include "dnsmoat/dns/rdata.h"
#include "fuzz.h"

static void check_data(const struct record *record)
{
    size_t size = DNS_HEADER_SIZE + sizeof(record->size) + record->size;
    struct writer out = writer_over(memory_zeroed(size, 1), size);
    out.position = DNS_HEADER_SIZE;
    write_u16(&out, record->size);
    write_bytes(&out, record->data, record->size);
    struct reader message = reader_over(out.data, size);
    read_bytes(&message, DNS_HEADER_SIZE);
    struct buffer data = {0};
    CHECK(rdata_read(&message, record->type, &data) && data.length == record->size);
    buffer_free(&data);
    free(out.data);
}

static void check_record(void *context, const uint8_t *owner, const struct record *record)
{
    const struct zone *zone = context;
    CHECK(type_is_data(record->type) && record->ttl <= INT32_MAX);
    check_data(record);
    struct zone_answer answer = zone_lookup(zone, owner, record->type);
    if (answer.outcome == ZONE_RECORDS)
        CHECK(record >= answer.records && record < answer.records + answer.count);
    else
        CHECK(zone_apex(zone) != NULL &&
              (answer.outcome == ZONE_NOT_OURS || answer.outcome == ZONE_DNAME));
    struct name below;
    if (name_join(&below, (const uint8_t *)"\1x", 2, owner))
        zone_lookup(zone, below.wire, TYPE_ANY);
}

static void check_zone(struct zone *zone, struct report *report)
{
    check_report(report, zone != NULL);
    if (zone != NULL) {
        CHECK((zone_apex(zone) == NULL) == (zone_soa(zone) == NULL));
        zone_visit(zone, check_record, zone);
    }
    zone_free(zone);
}

/* An input that starts with a comment is loaded with no origin given. */
void fuzz_zone(struct reader input, const char *format)
{
    (void)format;
    struct name origin;
    name_parse(&origin, "test");
    bool has_origin = input.size == 0 || input.data[0] != ';';
    struct report report = {0};
    char *path = scratch_write_files(input);
    check_zone(zone_load(path, has_origin ? &origin : NULL, (struct place){0}, &report), &report);
    free(path);
}

void fuzz_hosts(struct reader input, const char *format)
{
    (void)format;
    struct report report = {0};
    char *path = scratch_write("a", input.data, input.size);
    check_zone(zone_load_hosts(path, (struct place){0}, &report), &report);
    free(path);
}
