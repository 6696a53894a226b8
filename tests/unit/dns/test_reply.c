#include "dnsmoat/base/memory.h"
#include "dnsmoat/dns/reply.h"

#include "../testing.h"

#define ASKED "\3WwW\7example\0"
#define LOWER "\3www\7example"
#define QUESTION ASKED "\0\1\0\1"
#define TARGET "\3cdn\4test"
#define ADDRESS_AFTER_OWNER "\0\1\0\1\0\0\0\36\0\4\300\0\2\1"
#define WIRE(text) ((const uint8_t *)(text))

#define ASSERT_WRITTEN(packet, size, expected)                                                     \
    assert_written(packet, size, expected, sizeof(expected) - 1)

enum {
    QUESTION_END = DNS_HEADER_SIZE + sizeof(QUESTION) - 1,
    ADDRESS_SIZE = 16, /* with a pointer for its owner */
};

static const struct record address = {WIRE("\300\0\2\1"), 30, TYPE_A, 4};
static const struct record alias = {WIRE(TARGET), 30, TYPE_CNAME, sizeof(TARGET)};

struct bench {
    struct query query;
    struct reply reply;
    uint8_t packet[DNS_MESSAGE_LIMIT];
};

static void assert_written(const uint8_t *packet, size_t size, const char *expected,
                           size_t expected_size)
{
    assert_int_equal(size, expected_size);
    assert_memory_equal(packet, expected, size);
}

static void begin(struct bench *bench, bool has_edns, size_t limit)
{
    bench->query = (struct query){.id = 0x1234,
                                  .has_question = true,
                                  .has_edns = has_edns,
                                  .type = TYPE_A,
                                  .class = CLASS_IN};
    name_set(&bench->query.name, WIRE(ASKED));
    reply_begin(&bench->reply, &bench->query, WIRE(LOWER), bench->packet, limit);
}

static bool add(struct bench *bench, const char *owner, const struct record *record)
{
    return reply_add(&bench->reply, SECTION_ANSWER, WIRE(owner), record);
}

static size_t finish(struct bench *bench)
{
    return reply_finish(&bench->reply, RCODE_NOERROR, 0, EXTENDED_NONE);
}

static void the_question_comes_back_in_its_own_case(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    assert_true(add(&bench, LOWER, &address));
    ASSERT_WRITTEN(bench.packet, finish(&bench),
                   "\x12\x34\200\200\0\1\0\1\0\0\0\0" QUESTION "\300\14" ADDRESS_AFTER_OWNER);
}

static void only_the_opcode_rd_and_cd_are_echoed(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    bench.query.flags = UINT16_MAX;
    reply_finish(&bench.reply, RCODE_NXDOMAIN, FLAG_AA, EXTENDED_NONE);
    assert_memory_equal(bench.packet + 2, "\xfd\x93", 2);
}

static void an_unreadable_question_gets_a_bare_header(void **state)
{
    (void)state;
    struct bench bench = {.query = {.id = 0x1234}};
    reply_begin(&bench.reply, &bench.query, NULL, bench.packet, DNS_PLAIN_UDP_LIMIT);
    ASSERT_WRITTEN(bench.packet, reply_finish(&bench.reply, RCODE_FORMERR, 0, EXTENDED_NONE),
                   "\x12\x34\200\201\0\0\0\0\0\0\0\0");
}

static void an_extended_error_goes_only_to_a_client_with_edns(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    assert_int_equal(reply_finish(&bench.reply, RCODE_NXDOMAIN, 0, EXTENDED_BLOCKED), QUESTION_END);
    begin(&bench, true, DNS_PLAIN_UDP_LIMIT);
    bench.query.dnssec_ok = true;
    ASSERT_WRITTEN(bench.packet, reply_finish(&bench.reply, RCODE_NXDOMAIN, 0, EXTENDED_BLOCKED),
                   "\x12\x34\200\203\0\1\0\0\0\0\0\1" QUESTION
                   "\0\0\x29\4\xd0\0\0\200\0\0\6\0\17\0\2\0\17");
}

static void badvers_is_split_between_the_header_and_the_opt(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, true, DNS_PLAIN_UDP_LIMIT);
    ASSERT_WRITTEN(bench.packet, reply_finish(&bench.reply, RCODE_BADVERS, 0, EXTENDED_NONE),
                   "\x12\x34\200\200\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29\4\xd0\1\0\0\0\0\0");
}

static void owners_point_into_the_question_or_at_the_last_alias(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    add(&bench, LOWER, &alias);
    add(&bench, TARGET, &address);
    reply_add(&bench.reply, SECTION_AUTHORITY, WIRE("\7example"), &address);
    reply_add(&bench.reply, SECTION_AUTHORITY, WIRE(""), &address);
    ASSERT_WRITTEN(
        bench.packet, finish(&bench),
        "\x12\x34\200\200\0\1\0\2\0\2\0\0" QUESTION "\300\14\0\5\0\1\0\0\0\36\0\12" TARGET "\0"
        "\300\51" ADDRESS_AFTER_OWNER "\300\20" ADDRESS_AFTER_OWNER "\0" ADDRESS_AFTER_OWNER);
}

static void a_full_reply_still_has_room_for_its_opt(void **state)
{
    (void)state;
    for (size_t limit = DNS_PLAIN_UDP_LIMIT; limit <= DNS_PLAIN_UDP_LIMIT + ADDRESS_SIZE; limit++) {
        struct bench bench;
        begin(&bench, true, limit);
        size_t count = 0;
        while (add(&bench, LOWER, &address))
            count++;
        size_t size = reply_finish(&bench.reply, RCODE_NOERROR, 0, EXTENDED_FORGED_ANSWER);
        assert_in_range(size, limit - ADDRESS_SIZE + 1, limit);
        assert_int_equal(bench.packet[7], count);
        assert_memory_equal(bench.packet + QUESTION_END + count * ADDRESS_SIZE, "\0\0\x29", 3);
        assert_memory_equal(bench.packet + size - 6, "\0\17\0\2\0\4", 6);
    }
}

static void a_record_that_does_not_fit_leaves_nothing_to_point_at(void **state)
{
    (void)state;
    static const uint8_t text[DNS_PLAIN_UDP_LIMIT];
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    assert_false(add(&bench, TARGET, &(struct record){text, 30, TYPE_TXT, sizeof(text)}));
    assert_true(add(&bench, TARGET, &address));
    ASSERT_WRITTEN(bench.packet, finish(&bench),
                   "\x12\x34\200\200\0\1\0\1\0\0\0\0" QUESTION TARGET "\0" ADDRESS_AFTER_OWNER);
}

static void a_name_beyond_a_pointers_reach_is_written_out(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_MESSAGE_LIMIT);
    for (size_t i = 0; i < 0x4000 / ADDRESS_SIZE; i++)
        add(&bench, LOWER, &address);
    add(&bench, LOWER, &alias);
    add(&bench, TARGET, &address);
    static const char last[] = TARGET "\0" ADDRESS_AFTER_OWNER;
    assert_memory_equal(bench.packet + finish(&bench) - (sizeof(last) - 1), last, sizeof(last) - 1);
}

static void beginning_again_discards_what_was_added(void **state)
{
    (void)state;
    struct bench bench;
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    add(&bench, LOWER, &alias);
    begin(&bench, false, DNS_PLAIN_UDP_LIMIT);
    ASSERT_WRITTEN(bench.packet, reply_finish(&bench.reply, RCODE_NOERROR, FLAG_TC, EXTENDED_NONE),
                   "\x12\x34\202\200\0\1\0\0\0\0\0\0" QUESTION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_question_comes_back_in_its_own_case),
        cmocka_unit_test(only_the_opcode_rd_and_cd_are_echoed),
        cmocka_unit_test(an_unreadable_question_gets_a_bare_header),
        cmocka_unit_test(an_extended_error_goes_only_to_a_client_with_edns),
        cmocka_unit_test(badvers_is_split_between_the_header_and_the_opt),
        cmocka_unit_test(owners_point_into_the_question_or_at_the_last_alias),
        cmocka_unit_test(a_full_reply_still_has_room_for_its_opt),
        cmocka_unit_test(a_record_that_does_not_fit_leaves_nothing_to_point_at),
        cmocka_unit_test(a_name_beyond_a_pointers_reach_is_written_out),
        cmocka_unit_test(beginning_again_discards_what_was_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
