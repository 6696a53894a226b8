#include "../testing.h"

#include <sys/stat.h>

#include "dnsmoat/geo/geo.h"

/* In the format, a byte of 0x40 + N starts a string of N bytes, and 0xe0 + N a map of N pairs. */
#define ASN_ENTRY "\341\130autonomous_system_number\302\373\364"
#define COUNTRY_ENTRY(code) "\341\107country\341\110iso_code\102" code

/* An IPv4 database with one node: 0.0.0.0/1 has `entry`, and 128.0.0.0/1 has nothing. */
static size_t build(uint8_t bytes[512], const char *entry)
{
    static const char metadata[] = "\253\315\357MaxMind.com\351"
                                   "\133binary_format_major_version\241\2"
                                   "\133binary_format_minor_version\240"
                                   "\113build_epoch\1\2\1"
                                   "\115database_type\104Test"
                                   "\113description\340"
                                   "\112ip_version\241\4"
                                   "\111languages\0\4"
                                   "\112node_count\301\1"
                                   "\113record_size\241\40";
    struct writer out = writer_over(bytes, 512);
    write_u32(&out, 1 + 16);
    write_u32(&out, 1);
    write_u64(&out, 0);
    write_u64(&out, 0);
    write_bytes(&out, entry, strlen(entry));
    write_bytes(&out, metadata, sizeof(metadata) - 1);
    return out.position;
}

static void write_database(const char *entry)
{
    uint8_t bytes[512];
    test_write_bytes("db", bytes, build(bytes, entry));
}

static void add_database(struct geo *geo, const char *entry)
{
    struct error error;
    write_database(entry);
    if (!geo_add(geo, "db", &error))
        fail_msg("%s", error.text);
}

static void assert_location(const struct geo *geo, const char *text, uint32_t asn,
                            const char *country)
{
    struct address address = test_address(text);
    struct location location = geo_locate(geo, &address);
    assert_int_equal(location.asn, asn);
    assert_string_equal(location.country, country);
}

static void assert_refused(const char *path, const char *message)
{
    struct geo *geo = geo_create();
    struct error error;
    assert_false(geo_add(geo, path, &error));
    assert_contains(error.text, message);
    assert_location(geo, "10.0.0.1", 0, "");
    geo_free(geo);
}

static void each_fact_comes_from_the_first_file_that_has_it(void **state)
{
    (void)state;
    struct geo *geo = geo_create();
    add_database(geo, COUNTRY_ENTRY("GB"));
    add_database(geo, ASN_ENTRY);
    add_database(geo, COUNTRY_ENTRY("SE"));
    assert_location(geo, "10.0.0.1", 64500, "GB");
    assert_location(geo, "192.0.2.1", 0, "");
    geo_free(geo);
}

static void flat_entries_are_read_too(void **state)
{
    (void)state;
    struct geo *geo = geo_create();
    add_database(geo, "\342\103asn\107AS64501\114country_code\102JP");
    assert_location(geo, "10.0.0.1", 64501, "JP");
    geo_free(geo);
}

static void an_ipv4_file_knows_only_mapped_ipv6_addresses(void **state)
{
    (void)state;
    struct geo *geo = geo_create();
    add_database(geo, ASN_ENTRY);
    assert_location(geo, "::ffff:10.0.0.1", 64500, "");
    assert_location(geo, "2001:db8::1", 0, "");
    geo_free(geo);
}

static void truncating_the_file_afterwards_does_no_harm(void **state)
{
    (void)state;
    struct geo *geo = geo_create();
    add_database(geo, ASN_ENTRY);
    test_write_file("db", "");
    assert_location(geo, "10.0.0.1", 64500, "");
    geo_free(geo);
}

static void unusable_files_are_refused_with_the_cause(void **state)
{
    (void)state;
    assert_refused("missing", "cannot open missing");
    assert_refused(".", "is not a file");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_refused("pipe", "is not a file");
    test_write_file("db", "");
    assert_refused("db", "db is empty");
    uint8_t bytes[512];
    test_write_bytes("db", bytes, build(bytes, ASN_ENTRY) / 2);
    assert_refused("db", "db is not a whole MaxMind DB file");
    write_database("\341\102ip\101x");
    assert_refused("db", "holds no AS numbers or countries");
    write_database(COUNTRY_ENTRY("\33["));
    assert_refused("db", "holds no AS numbers or countries");
}

static void a_corrupt_record_is_unknown(void **state)
{
    (void)state;
    uint8_t bytes[512];
    size_t size = build(bytes, ASN_ENTRY);
    /* The upper half now leads into the middle of the entry. */
    bytes[7] = 1 + 16 + 26;
    test_write_bytes("db", bytes, size);
    struct geo *geo = geo_create();
    struct error error;
    assert_true(geo_add(geo, "db", &error));
    assert_location(geo, "192.0.2.1", 0, "");
    assert_location(geo, "10.0.0.1", 64500, "");
    geo_free(geo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fact_comes_from_the_first_file_that_has_it),
        cmocka_unit_test(flat_entries_are_read_too),
        cmocka_unit_test(an_ipv4_file_knows_only_mapped_ipv6_addresses),
        cmocka_unit_test(truncating_the_file_afterwards_does_no_harm),
        cmocka_unit_test(unusable_files_are_refused_with_the_cause),
        cmocka_unit_test(a_corrupt_record_is_unknown),
    };
    return cmocka_run_group_tests(tests, test_enter_scratch, test_leave_scratch);
}
