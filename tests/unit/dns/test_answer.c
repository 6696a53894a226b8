#include "../testing.h"

#include <stdbool.h>

#include <ldns/ldns.h>

#include "dnsmoat/base/memory.h"
#include "dnsmoat/dns/answer.h"

enum {
    ID = 0x1234,
    PLAIN = FLAG_QR | FLAG_RD | FLAG_RA,
    /* Where the low byte of each count is. */
    QUESTIONS = 5,
    ANSWERS = 7,
    AUTHORITY = 9,
    ADDITIONAL = 11,
};

struct packet {
    struct question question;
    uint8_t bytes[16384];
    struct writer out;
};

/* A reply about a.test, whose name is at offset 12 and whose question ends at 24. */
static void begin(struct packet *packet, uint16_t type, uint16_t flags)
{
    packet->question = (struct question){test_name("a.test"), type};
    packet->out = writer_over(packet->bytes, sizeof(packet->bytes));
    write_u16(&packet->out, ID);
    write_u16(&packet->out, flags);
    write_bytes(&packet->out, "\0\1\0\0\0\0\0\0\1a\4test", 16);
    write_u16(&packet->out, type);
    write_u16(&packet->out, CLASS_IN);
}

static void add_bytes(struct packet *packet, size_t section, const void *bytes, size_t size)
{
    packet->bytes[section]++;
    write_bytes(&packet->out, bytes, size);
    assert_false(packet->out.failed);
}

#define ADD_RAW(packet, section, text) add_bytes(packet, section, text, sizeof(text) - 1)

PRINTF_LIKE(3, 4) static void add(struct packet *packet, size_t section, const char *format, ...)
{
    char line[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof(line), format, values);
    va_end(values);
    ldns_rr *record = NULL;
    uint8_t *wire = NULL;
    size_t size = 0;
    assert_int_equal(ldns_rr_new_frm_str(&record, line, 0, NULL, NULL), LDNS_STATUS_OK);
    assert_int_equal(ldns_rr2wire(&wire, record, LDNS_SECTION_ANSWER, &size), LDNS_STATUS_OK);
    add_bytes(packet, section, wire, size);
    free(wire);
    ldns_rr_free(record);
}

/* Through a copy of the exact size, so that the sanitizer sees any read past the end. */
static enum answer_status read_packet(const struct packet *packet, struct answer **answer)
{
    uint8_t *copy = memory_copy(packet->bytes, packet->out.position);
    enum answer_status status =
        answer_read(&packet->question, ID, copy, packet->out.position, answer);
    free(copy);
    return status;
}

static enum answer_status status_of(const struct packet *packet)
{
    struct answer *answer = NULL;
    enum answer_status status = read_packet(packet, &answer);
    assert_true((answer != NULL) == (status == ANSWER_GOOD));
    free(answer);
    return status;
}

static struct answer *good_answer(const struct packet *packet)
{
    struct answer *answer = NULL;
    assert_int_equal(read_packet(packet, &answer), ANSWER_GOOD);
    return answer;
}

static void assert_address(const struct answer *answer, size_t index, const char *expected)
{
    char text[ADDRESS_TEXT_SIZE];
    assert_string_equal(address_format(&answer->addresses[index].address, text), expected);
}

static void a_query_holds_only_the_id_and_the_question(void **state)
{
    (void)state;
    static const char expected[] = "\x12\x34\1\0\0\1\0\0\0\0\0\1\1a\4test\0\0\x1c\0\1"
                                   "\0\0\x29\x04\xd0\0\0\0\0\0\0";
    uint8_t packet[QUESTION_SIZE_LIMIT];
    struct question question = {test_name("a.test"), TYPE_AAAA};
    assert_int_equal(question_write(&question, ID, packet), sizeof(expected) - 1);
    assert_memory_equal(packet, expected, sizeof(expected) - 1);
}

static void only_the_asked_chain_is_kept_in_any_order(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN);
    add(&packet, ANSWERS, "C.test. 90 A 192.0.2.1");
    add(&packet, ANSWERS, "c.test. 90 A 192.0.2.1");
    add(&packet, ANSWERS, "c.test. 1 CH A 192.0.2.2");
    add(&packet, ANSWERS, "c.test. 1 AAAA ::1");
    add(&packet, ANSWERS, "other.test. 1 A 192.0.2.3");
    add(&packet, ANSWERS, "a.test. 1 A 192.0.2.4");
    add(&packet, ANSWERS, "b.test. 30 CNAME c.TEST.");
    add(&packet, ANSWERS, "a.test. 60 CNAME B.test.");
    add(&packet, AUTHORITY, "c.test. 1 A 192.0.2.5");
    add(&packet, ADDITIONAL, "c.test. 1 A 192.0.2.6");
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->ttl, 30);
    assert_int_equal(answer->record_count, 1);
    assert_int_equal(answer->address_count, 1);
    assert_address(answer, 0, "192.0.2.1");
    assert_int_equal(answer->alias_count, 2);
    assert_string_equal(answer->aliases[0], "\1b\4test");
    assert_string_equal(answer->aliases[1], "\1c\4test");
    free(answer);
}

static void names_in_data_are_decompressed(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_MX, PLAIN);
    ADD_RAW(&packet, ANSWERS, "\xc0\x0c\0\x0f\0\1\x80\0\0\0\0\6\0\5\1M\xc0\x0e");
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->records[0].size, 10);
    assert_memory_equal(answer->records[0].data, "\0\5\1m\4test", 10);
    assert_int_equal(answer->alias_count, 0);
    assert_int_equal(answer->ttl, 0);
    free(answer);
}

static void an_asked_cname_is_kept_and_not_followed(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_CNAME, PLAIN);
    add(&packet, ANSWERS, "a.test. 60 CNAME b.test.");
    add(&packet, ANSWERS, "b.test. 60 CNAME c.test.");
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->record_count, 1);
    assert_string_equal(answer->records[0].data, "\1b\4test");
    assert_int_equal(answer->alias_count, 1);
    free(answer);
}

static void a_reply_to_something_else_is_unrelated(void **state)
{
    (void)state;
    /* The ID, QR, the opcode, no question, the name, the type and the class. */
    static const uint8_t flips[][2] = {{1, 1},  {2, 0x80}, {2, 0x08}, {5, 1},
                                       {13, 2}, {21, 2},   {23, 2}};
    struct packet packet;
    for (size_t i = 0; i < ARRAY_LENGTH(flips); i++) {
        begin(&packet, TYPE_A, PLAIN | FLAG_TC);
        assert_int_equal(status_of(&packet), ANSWER_TRUNCATED);
        packet.bytes[flips[i][0]] ^= flips[i][1];
        assert_int_equal(status_of(&packet), ANSWER_UNRELATED);
    }
    begin(&packet, TYPE_A, PLAIN);
    packet.bytes[13] = 'A';
    assert_int_equal(status_of(&packet), ANSWER_GOOD);
}

static void error_codes_fail(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN | RCODE_SERVFAIL);
    assert_int_equal(status_of(&packet), ANSWER_FAILED);
    packet.bytes[QUESTIONS] = 0;
    packet.out.position = DNS_HEADER_SIZE;
    assert_int_equal(status_of(&packet), ANSWER_FAILED);

    begin(&packet, TYPE_A, PLAIN);
    ADD_RAW(&packet, ADDITIONAL, "\0\0\x29\x04\xd0\1\0\0\0\0\0");
    assert_int_equal(status_of(&packet), ANSWER_FAILED);

    begin(&packet, TYPE_A, PLAIN | RCODE_NXDOMAIN);
    add(&packet, ANSWERS, "a.test. 60 A 192.0.2.1");
    assert_int_equal(status_of(&packet), ANSWER_FAILED);
}

#define RAW(section, text)                                                                         \
    {                                                                                              \
        section, text, sizeof(text) - 1                                                            \
    }
#define OWNER_AND(type) "\xc0\x0c\0" type "\0\1\0\0\0\1"

static void what_ldns_lets_through_fails(void **state)
{
    (void)state;
    static const struct {
        size_t section;
        const char *bytes;
        size_t size;
    } faults[] = {
        RAW(QUESTIONS, "\xc0\x0c\0\1\0\1"),
        RAW(ANSWERS, ""),
        RAW(ANSWERS, OWNER_AND("\1") "\0\4\1\2\3\4trailing"),
        RAW(ANSWERS, OWNER_AND("\1") "\0\0"),
        RAW(ANSWERS, OWNER_AND("\1") "\0\3\1\2\3"),
        RAW(ANSWERS, OWNER_AND("\1") "\0\5\1\2\3\4\5"),
        RAW(ANSWERS, OWNER_AND("\x1c") "\0\4\1\2\3\4"),
        RAW(ANSWERS, OWNER_AND("\5") "\0\0"),
        RAW(ANSWERS, OWNER_AND("\5") "\0\2\xc0\x24"),
        RAW(ANSWERS, OWNER_AND("\x0f") "\0\2\0\1"),
        RAW(ANSWERS, OWNER_AND("\x10") "\0\2\5a"),
        RAW(ANSWERS, OWNER_AND("\x11") "\0\3\xc0\x26\0"),
        RAW(ANSWERS, "\xc0\x24\0\1\0\1\0\0\0\1\0\4\1a\0\0"),
        RAW(ANSWERS, "\0\0\x29\x04\xd0\0\0\0\0\0\0"),
        RAW(ADDITIONAL, "\xc0\x0c\0\x29\x04\xd0\0\0\0\0\0\0"),
    };
    struct packet packet;
    for (size_t i = 0; i < ARRAY_LENGTH(faults); i++) {
        begin(&packet, TYPE_A, PLAIN);
        add_bytes(&packet, faults[i].section, faults[i].bytes, faults[i].size);
        if (status_of(&packet) != ANSWER_FAILED)
            fail_msg("fault %zu passed", i);
    }
}

static void a_second_opt_record_fails(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN);
    for (int i = 0; i < 2; i++) {
        ADD_RAW(&packet, ADDITIONAL, "\0\0\x29\x04\xd0\0\0\0\0\0\0");
        assert_int_equal(status_of(&packet), i == 0 ? ANSWER_GOOD : ANSWER_FAILED);
    }
}

static void a_chain_may_not_loop_fork_or_run_on(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN);
    add(&packet, ANSWERS, "a.test. 1 CNAME 1.test.");
    for (int i = 1; i <= ANSWER_CHAIN_LIMIT; i++) {
        assert_int_equal(status_of(&packet), ANSWER_GOOD);
        add(&packet, ANSWERS, "%d.test. 1 CNAME %d.test.", i, i + 1);
    }
    assert_int_equal(status_of(&packet), ANSWER_FAILED);

    static const char *const seconds[] = {"b.test. 1 CNAME a.test.", "a.test. 1 CNAME c.test."};
    for (size_t i = 0; i < ARRAY_LENGTH(seconds); i++) {
        begin(&packet, TYPE_A, PLAIN);
        add(&packet, ANSWERS, "a.test. 1 CNAME b.test.");
        add(&packet, ANSWERS, "%s", seconds[i]);
        assert_int_equal(status_of(&packet), ANSWER_FAILED);
    }
}

static void a_negative_ttl_comes_from_a_soa_above_the_name(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN | RCODE_NXDOMAIN);
    add(&packet, AUTHORITY, "other. 9 SOA . . 1 2 3 4 9");
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->ttl, 0);
    free(answer);
    add(&packet, AUTHORITY, "test. 300 SOA . . 1 2 3 4 45");
    answer = good_answer(&packet);
    assert_int_equal(answer->rcode, RCODE_NXDOMAIN);
    assert_int_equal(answer->ttl, 45);
    free(answer);
}

static void an_empty_reply_must_come_from_a_server_that_knows(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, FLAG_QR);
    assert_int_equal(status_of(&packet), ANSWER_FAILED);
    begin(&packet, TYPE_A, FLAG_QR | FLAG_AA);
    assert_int_equal(status_of(&packet), ANSWER_GOOD);
    begin(&packet, TYPE_A, PLAIN);
    add(&packet, AUTHORITY, "test. 1 NS ns.test.");
    assert_int_equal(status_of(&packet), ANSWER_FAILED);
    add(&packet, AUTHORITY, "test. 1 SOA . . 1 2 3 4 5");
    assert_int_equal(status_of(&packet), ANSWER_GOOD);
}

static void begin_service(struct packet *packet)
{
    begin(packet, TYPE_HTTPS, PLAIN);
    add(packet, ANSWERS, "a.test. 9 CNAME b.test.");
    add(packet, ANSWERS, "b.test. 9 HTTPS 0 Pool.test.");
    add(packet, ANSWERS,
        "b.test. 9 HTTPS 1 host.test. mandatory=alpn alpn=h2 port=1 "
        "ipv4hint=10.0.0.1,10.0.0.2 ipv6hint=::1");
}

static void service_records_give_their_aliases_and_hints(void **state)
{
    (void)state;
    struct packet packet;
    begin_service(&packet);
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->alias_count, 2);
    assert_string_equal(answer->aliases[1], "\4pool\4test");
    assert_int_equal(answer->address_count, 3);
    assert_address(answer, 1, "10.0.0.2");
    assert_address(answer, 2, "::1");
    free(answer);
}

static void malformed_service_parameters_fail(void **state)
{
    (void)state;
    static const char *const parameters[] = {
        "00",
        "000400",
        "0004000401",
        "00040003010203",
        "00040000",
        "0006000401020304",
        "0003000101",
        "0001000100",
        "0002000101",
        "000000020003",
        "ffff0000",
        "000300020001000300020001",
        "00030002000100020000",
        "000000020000",
    };
    struct packet packet;
    for (size_t i = 0; i < ARRAY_LENGTH(parameters); i++) {
        begin(&packet, TYPE_HTTPS, PLAIN);
        ADD_RAW(&packet, ANSWERS, OWNER_AND("\x41"));
        ldns_rdf *bytes = ldns_rdf_new_frm_str(LDNS_RDF_TYPE_HEX, parameters[i]);
        write_u16(&packet.out, (uint16_t)(3 + ldns_rdf_size(bytes)));
        write_bytes(&packet.out, "\0\1\0", 3);
        write_bytes(&packet.out, ldns_rdf_data(bytes), ldns_rdf_size(bytes));
        ldns_rdf_deep_free(bytes);
        if (status_of(&packet) != ANSWER_FAILED)
            fail_msg("%s passed", parameters[i]);
    }
}

static void records_past_the_limits_are_dropped(void **state)
{
    (void)state;
    struct packet packet;
    begin(&packet, TYPE_A, PLAIN);
    for (int i = 0; i < 100; i++)
        add(&packet, ANSWERS, "a.test. 1 A 192.0.2.%d", i);
    struct answer *answer = good_answer(&packet);
    assert_int_equal(answer->record_count, ANSWER_RECORD_LIMIT);
    assert_int_equal(answer->address_count, ANSWER_RECORD_LIMIT);
    free(answer);

    begin(&packet, TYPE_TXT, PLAIN);
    for (int i = 0; i < 40; i++)
        add(&packet, ANSWERS, "a.test. 1 TXT %0255d", i);
    answer = good_answer(&packet);
    assert_int_equal(answer->record_count, ANSWER_DATA_LIMIT / 256);
    free(answer);
}

static void assert_ldns_reads_whole(const struct record *record)
{
    uint8_t wire[2 + ANSWER_DATA_LIMIT];
    struct writer out = writer_over(wire, sizeof(wire));
    write_u16(&out, record->size);
    write_bytes(&out, record->data, record->size);
    ldns_rr *parsed = ldns_rr_new();
    ldns_rr_set_type(parsed, record->type);
    size_t position = 0;
    assert_int_equal(ldns_wire2rdf(parsed, wire, out.position, &position), LDNS_STATUS_OK);
    assert_int_equal(position, out.position);
    ldns_rr_free(parsed);
}

static void assert_sound(const struct packet *packet, const struct answer *answer)
{
    for (size_t i = 0; i < answer->record_count; i++) {
        assert_int_equal(answer->records[i].type, packet->question.type);
        assert_ldns_reads_whole(&answer->records[i]);
    }
    for (size_t i = 0; i < answer->alias_count; i++)
        assert_true(name_size(answer->aliases[i]) <= NAME_WIRE_LIMIT);
}

static void damaged_replies_are_refused_or_sound(void **state)
{
    (void)state;
    struct packet original;
    begin_service(&original);
    ADD_RAW(&original, AUTHORITY, OWNER_AND("\2") "\0\4\1n\xc0\x0e");
    add(&original, AUTHORITY, "test. 300 SOA a.test. b.test. 1 2 3 4 45");
    uint64_t seed = 1;
    size_t seen[ANSWER_FAILED + 1] = {0};
    for (size_t round = 0; round < 20000; round++) {
        struct packet packet = original;
        for (size_t edits = 1 + round % 3; edits > 0; edits--) {
            uint64_t choice = test_random(&seed);
            packet.bytes[(choice >> 16) % packet.out.position] =
                (uint8_t)(choice & (choice & 0x100 ? 0xff : 0xc7));
        }
        if (round % 16 == 0)
            packet.out.position = test_random(&seed) % packet.out.position;
        struct answer *answer = NULL;
        seen[read_packet(&packet, &answer)]++;
        if (answer != NULL)
            assert_sound(&packet, answer);
        free(answer);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(seen); i++)
        assert_true(seen[i] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_holds_only_the_id_and_the_question),
        cmocka_unit_test(only_the_asked_chain_is_kept_in_any_order),
        cmocka_unit_test(names_in_data_are_decompressed),
        cmocka_unit_test(an_asked_cname_is_kept_and_not_followed),
        cmocka_unit_test(a_reply_to_something_else_is_unrelated),
        cmocka_unit_test(error_codes_fail),
        cmocka_unit_test(what_ldns_lets_through_fails),
        cmocka_unit_test(a_second_opt_record_fails),
        cmocka_unit_test(a_chain_may_not_loop_fork_or_run_on),
        cmocka_unit_test(a_negative_ttl_comes_from_a_soa_above_the_name),
        cmocka_unit_test(an_empty_reply_must_come_from_a_server_that_knows),
        cmocka_unit_test(service_records_give_their_aliases_and_hints),
        cmocka_unit_test(malformed_service_parameters_fail),
        cmocka_unit_test(records_past_the_limits_are_dropped),
        cmocka_unit_test(damaged_replies_are_refused_or_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
