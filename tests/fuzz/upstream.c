/* Replies from an upstream. The input is the packet; its own question is taken to be the asked. */
#include <stdlib.h>

#include "dnsmoat/dns/answer.h"
#include "dnsmoat/dns/rdata.h"
#include "dnsmoat/dns/reply.h"
#include "fuzz.h"

static void check_reads_back(const struct question *question, const struct answer *answer,
                             const uint8_t *packet, size_t size)
{
    ldns_pkt_free(check_message(packet, size));
    struct answer *again = NULL;
    CHECK(answer_read(question, 0, packet, size, &again) == ANSWER_GOOD);
    CHECK(again->record_count == answer->record_count);
    CHECK(again->address_count == answer->address_count);
    for (size_t i = 0; i < answer->record_count; i++) {
        const struct record *record = &answer->records[i];
        CHECK(again->records[i].size == record->size);
        CHECK(memcmp(again->records[i].data, record->data, record->size) == 0);
    }
    free(again);
}

/* What was kept must come through unchanged when it is served and read again. */
static void check_served_again(const struct question *question, const struct answer *answer)
{
    uint8_t packet[2 * ANSWER_DATA_LIMIT];
    struct query query = {
        .has_question = true, .name = question->name, .type = question->type, .class = CLASS_IN};
    struct reply reply;
    reply_begin(&reply, &query, question->name.wire, packet, sizeof(packet));
    for (size_t i = 0; i < answer->record_count; i++)
        CHECK(reply_add(&reply, SECTION_ANSWER, question->name.wire, &answer->records[i]));
    check_reads_back(question, answer, packet,
                     reply_finish(&reply, answer->rcode, 0, EXTENDED_NONE));
}

/* And when it is saved over a restart. */
static void check_saved(const struct question *question, const struct answer *answer)
{
    static uint8_t packet[UINT16_MAX];
    struct writer out = writer_over(packet, sizeof(packet));
    answer_write(question, answer, &out);
    CHECK(!out.failed);
    check_reads_back(question, answer, packet, out.position);
}

/* The firewall is opened to the addresses that are visited; the filter sees those listed. */
static bool check_listed(void *context, const struct address *address)
{
    const struct answer *answer = context;
    size_t i = 0;
    while (i < answer->address_count && !address_equal(&answer->addresses[i].address, address))
        i++;
    CHECK(i < answer->address_count);
    return true;
}

static void check_kept(const struct question *question, const struct answer *answer)
{
    size_t size = 0;
    for (size_t i = 0; i < answer->record_count; i++) {
        CHECK(answer->records[i].type == question->type);
        size += answer->records[i].size;
        rdata_visit_addresses(&answer->records[i], check_listed, (void *)answer);
    }
    CHECK(answer->record_count <= ANSWER_RECORD_LIMIT && size <= ANSWER_DATA_LIMIT);
    CHECK(answer->ttl <= INT32_MAX);
    CHECK(answer->rcode == RCODE_NOERROR ||
          (answer->rcode == RCODE_NXDOMAIN && answer->record_count == 0));
    /* An address that is not listed would get past the filter. */
    if (question->type == TYPE_A || question->type == TYPE_AAAA)
        CHECK(answer->address_count == answer->record_count);
    for (size_t i = 0; i < answer->alias_count; i++) {
        struct name lower;
        name_set(&lower, answer->aliases[i]);
        name_lower(&lower);
        CHECK(name_equal(lower.wire, answer->aliases[i]));
    }
}

void fuzz_upstream(struct reader input, const char *format)
{
    (void)format;
    struct reader head = input;
    struct question question = {.name = {.length = 1}};
    uint16_t id = read_u16(&head);
    read_bytes(&head, DNS_HEADER_SIZE - sizeof(id));
    name_read(&question.name, &head);
    name_lower(&question.name);
    question.type = read_u16(&head);
    struct answer *answer = NULL;
    enum answer_status status = answer_read(&question, id, input.data, input.size, &answer);
    CHECK((status == ANSWER_GOOD) == (answer != NULL));
    if (answer != NULL) {
        check_kept(&question, answer);
        check_served_again(&question, answer);
        check_saved(&question, answer);
    }
    free(answer);
}
