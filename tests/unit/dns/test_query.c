#include <stdlib.h>

#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/table.h"
#include "dnsmoat/dns/query.h"

#include "../testing.h"

#define HEADER(flags, questions, answers, authorities, additionals)                                \
    "\x12\x34" flags "\0" questions "\0" answers "\0" authorities "\0" additionals
#define RD "\1\0"
#define NAME "\3WwW\7example\0"
#define QUESTION NAME "\0\1\0\1"
#define PLAIN HEADER(RD, "\1", "\0", "\0", "\0")
#define WITH_ADDITIONAL(count) HEADER(RD, "\1", "\0", "\0", count) QUESTION
#define OPT_AFTER_OWNER(size, version, flags) "\0\x29" size "\0" version flags
#define OPT_HEAD "\0" OPT_AFTER_OWNER("\4\0", "\0", "\0\0")
#define OPT OPT_HEAD "\0\0"
#define RECORD_AFTER_OWNER "\0\1\0\1\0\0\0\0\0\4\300\0\2\1"
#define RECORD "\300\14" RECORD_AFTER_OWNER

#define PARSE(query, packet) parse(query, packet, sizeof(packet) - 1)
#define ASSERT_PARSES_AS(packet, rcode) assert_int_equal(PARSE(&(struct query){0}, packet), rcode)

/* From a block of the exact size, so that the sanitizers see a read past its end. */
static enum rcode parse(struct query *query, const void *packet, size_t size)
{
    uint8_t *copy = memory_copy(packet, size);
    enum rcode rcode = query_parse(query, copy, size);
    free(copy);
    return rcode;
}

static void a_plain_query_keeps_its_fields_and_its_case(void **state)
{
    (void)state;
    struct query query;
    memset(&query, 0xff, sizeof(query));
    assert_int_equal(PARSE(&query, PLAIN NAME "\0\34\0\3"), RCODE_NOERROR);
    assert_int_equal(query.id, 0x1234);
    assert_int_equal(query.flags, FLAG_RD);
    assert_int_equal(query.type, TYPE_AAAA);
    assert_int_equal(query.class, 3);
    assert_int_equal(query.name.length, sizeof(NAME) - 1);
    assert_memory_equal(query.name.wire, NAME, sizeof(NAME) - 1);
    assert_true(query.has_question && !query.has_edns && !query.dnssec_ok);
    assert_int_equal(query.udp_size, DNS_PLAIN_UDP_LIMIT);
}

static void the_edns_size_is_kept_between_512_and_our_own(void **state)
{
    (void)state;
    struct query query;
    PARSE(&query, WITH_ADDITIONAL("\1") OPT);
    assert_true(query.has_edns && !query.dnssec_ok);
    assert_int_equal(query.udp_size, 1024);
    PARSE(&query, WITH_ADDITIONAL("\1") "\0" OPT_AFTER_OWNER("\0\1", "\0", "\200\0") "\0\0");
    assert_true(query.dnssec_ok);
    assert_int_equal(query.udp_size, DNS_PLAIN_UDP_LIMIT);
    PARSE(&query, WITH_ADDITIONAL("\1") "\0" OPT_AFTER_OWNER("\377\377", "\0", "\0\0") "\0\0");
    assert_int_equal(query.udp_size, DNS_EDNS_UDP_LIMIT);
}

static void unknown_options_and_additional_records_are_passed_over(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") OPT_HEAD "\0\12\377\1\0\2hi\377\2\0\0", RCODE_NOERROR);
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\2") RECORD OPT, RCODE_NOERROR);
}

static void a_reply_gets_no_answer_whatever_else_is_wrong(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(HEADER("\201\0", "\1", "\0", "\0", "\0") QUESTION, RCODE_NONE);
    ASSERT_PARSES_AS(HEADER("\250\0", "\2", "\0", "\0", "\0") "junk", RCODE_NONE);
}

static void a_cut_header_gets_no_answer_and_any_later_cut_is_formerr(void **state)
{
    (void)state;
    static const char whole[] = WITH_ADDITIONAL("\2") RECORD OPT_HEAD "\0\6\377\1\0\2hi";
    ASSERT_PARSES_AS(whole, RCODE_NOERROR);
    for (size_t size = 1; size < sizeof(whole) - 1; size++) {
        struct query query;
        assert_int_equal(parse(&query, whole, size),
                         size < DNS_HEADER_SIZE ? RCODE_NONE : RCODE_FORMERR);
        assert_int_equal(query.has_question, size >= sizeof(PLAIN QUESTION) - 1);
    }
}

static void every_other_opcode_is_not_implemented(void **state)
{
    (void)state;
    for (unsigned opcode = 1; opcode < 16; opcode++) {
        uint8_t packet[] = PLAIN QUESTION;
        packet[2] = (uint8_t)(opcode << 3);
        ASSERT_PARSES_AS(packet, RCODE_NOTIMP);
    }
}

static void there_must_be_exactly_one_question(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(HEADER(RD, "\0", "\0", "\0", "\0"), RCODE_FORMERR);
    ASSERT_PARSES_AS(HEADER(RD, "\2", "\0", "\0", "\0") QUESTION QUESTION, RCODE_FORMERR);
}

static void a_question_may_hold_no_pointer_or_other_label_type(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(PLAIN "\300\14\0\1\0\1", RCODE_FORMERR);
    ASSERT_PARSES_AS(PLAIN "\1a\300\4\0\1\0\1", RCODE_FORMERR);
    ASSERT_PARSES_AS(PLAIN "\101\10a\0\0\1\0\1", RCODE_FORMERR);
}

static enum rcode parse_long_name(struct span before, size_t name_size, struct span after)
{
    uint8_t packet[DNS_PLAIN_UDP_LIMIT];
    uint8_t label[NAME_LABEL_LIMIT] = {0};
    struct writer out = writer_over(packet, sizeof(packet));
    write_bytes(&out, before.data, before.size);
    for (size_t left = name_size - 1; left > 0;) {
        size_t length = SMALLER(left - 1, sizeof(label));
        write_u8(&out, (uint8_t)length);
        write_bytes(&out, label, length);
        left -= length + 1;
    }
    write_u8(&out, 0);
    write_bytes(&out, after.data, after.size);
    return parse(&(struct query){0}, packet, out.position);
}

#define SPAN(text) ((struct span){text, sizeof(text) - 1})

static void a_name_may_have_255_bytes_and_no_more(void **state)
{
    (void)state;
    for (size_t size = NAME_WIRE_LIMIT; size <= NAME_WIRE_LIMIT + 1; size++) {
        enum rcode expected = size == NAME_WIRE_LIMIT ? RCODE_NOERROR : RCODE_FORMERR;
        assert_int_equal(parse_long_name(SPAN(PLAIN), size, SPAN("\0\1\0\1")), expected);
        assert_int_equal(
            parse_long_name(SPAN(WITH_ADDITIONAL("\1")), size, SPAN(RECORD_AFTER_OWNER)), expected);
    }
}

static void an_owner_may_point_only_back_into_the_body(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") RECORD, RCODE_NOERROR);
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") "\300\13" RECORD_AFTER_OWNER, RCODE_FORMERR);
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") "\300\35" RECORD_AFTER_OWNER, RCODE_FORMERR);
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") "\300\40" RECORD_AFTER_OWNER, RCODE_FORMERR);
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") "\200" RECORD_AFTER_OWNER, RCODE_FORMERR);
}

static void trailing_bytes_are_formerr(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(PLAIN QUESTION "\0", RCODE_FORMERR);
}

static void an_answer_record_is_formerr(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(HEADER(RD, "\1", "\1", "\0", "\0") QUESTION RECORD, RCODE_FORMERR);
}

static void only_ixfr_may_bring_an_authority_record(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(HEADER(RD, "\1", "\0", "\1", "\0") QUESTION RECORD, RCODE_FORMERR);
    ASSERT_PARSES_AS(HEADER(RD, "\1", "\0", "\1", "\0") NAME "\0\373\0\1" RECORD, RCODE_NOERROR);
}

static void opt_cannot_be_asked_for(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(PLAIN NAME "\0\x29\0\1", RCODE_FORMERR);
}

static void assert_bad_opt(struct span packet)
{
    struct query query;
    assert_int_equal(parse(&query, packet.data, packet.size), RCODE_FORMERR);
    assert_true(query.has_edns);
}

static void a_second_opt_is_formerr(void **state)
{
    (void)state;
    assert_bad_opt(SPAN(WITH_ADDITIONAL("\2") OPT OPT));
}

static void an_opt_must_be_an_additional_record(void **state)
{
    (void)state;
    assert_bad_opt(SPAN(HEADER(RD, "\1", "\0", "\1", "\0") NAME "\0\373\0\1" OPT));
}

static void an_opt_must_be_at_the_root(void **state)
{
    (void)state;
    assert_bad_opt(SPAN(WITH_ADDITIONAL("\1") "\1a" OPT));
}

static void an_option_must_fit_its_opt(void **state)
{
    (void)state;
    assert_bad_opt(SPAN(WITH_ADDITIONAL("\1") OPT_HEAD "\0\5\377\1\0\2h"));
    assert_bad_opt(SPAN(WITH_ADDITIONAL("\1") OPT_HEAD "\0\3\377\1\0"));
}

static void a_later_edns_version_is_badvers_whatever_its_options(void **state)
{
    (void)state;
    ASSERT_PARSES_AS(WITH_ADDITIONAL("\1") "\0" OPT_AFTER_OWNER("\4\0", "\1", "\0\0") "\0\1x",
                     RCODE_BADVERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_query_keeps_its_fields_and_its_case),
        cmocka_unit_test(the_edns_size_is_kept_between_512_and_our_own),
        cmocka_unit_test(unknown_options_and_additional_records_are_passed_over),
        cmocka_unit_test(a_reply_gets_no_answer_whatever_else_is_wrong),
        cmocka_unit_test(a_cut_header_gets_no_answer_and_any_later_cut_is_formerr),
        cmocka_unit_test(every_other_opcode_is_not_implemented),
        cmocka_unit_test(there_must_be_exactly_one_question),
        cmocka_unit_test(a_question_may_hold_no_pointer_or_other_label_type),
        cmocka_unit_test(a_name_may_have_255_bytes_and_no_more),
        cmocka_unit_test(an_owner_may_point_only_back_into_the_body),
        cmocka_unit_test(trailing_bytes_are_formerr),
        cmocka_unit_test(an_answer_record_is_formerr),
        cmocka_unit_test(only_ixfr_may_bring_an_authority_record),
        cmocka_unit_test(opt_cannot_be_asked_for),
        cmocka_unit_test(a_second_opt_is_formerr),
        cmocka_unit_test(an_opt_must_be_an_additional_record),
        cmocka_unit_test(an_opt_must_be_at_the_root),
        cmocka_unit_test(an_option_must_fit_its_opt),
        cmocka_unit_test(a_later_edns_version_is_badvers_whatever_its_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
