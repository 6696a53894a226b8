/* The query parser against ldns. docs/verification.md lists where the two may differ. */
#include "dnsmoat/dns/query.h"

#include "fuzz.h"

enum {
    RECORD_COUNTS_AT = 6,
    RECORD_COUNTS_SIZE = 6,
};

static void check_same_question(const struct query *query, const ldns_pkt *theirs)
{
    CHECK(ldns_pkt_id(theirs) == query->id && ldns_pkt_qdcount(theirs) == 1);
    const ldns_rr *question = ldns_rr_list_rr(ldns_pkt_question(theirs), 0);
    const ldns_rdf *name = ldns_rr_owner(question);
    CHECK(ldns_rdf_size(name) == query->name.length);
    CHECK(memcmp(ldns_rdf_data(name), query->name.wire, query->name.length) == 0);
    CHECK((uint16_t)ldns_rr_get_type(question) == query->type);
    CHECK((uint16_t)ldns_rr_get_class(question) == query->class);
}

static void check_same_edns(const struct query *query, const ldns_pkt *theirs)
{
    size_t offered = LARGER(ldns_pkt_edns_udp_size(theirs), DNS_PLAIN_UDP_LIMIT);
    CHECK(ldns_pkt_edns(theirs) == query->has_edns);
    CHECK(ldns_pkt_edns_do(theirs) == query->dnssec_ok);
    CHECK(SMALLER(offered, DNS_EDNS_UDP_LIMIT) == query->udp_size);
}

/* Records other than OPT are stepped over unread, so ldns is then shown the question alone. */
static void check_accepted(const struct query *query, struct reader input)
{
    uint8_t question[DNS_HEADER_SIZE + NAME_WIRE_LIMIT + 4];
    bool has_others = LDNS_NSCOUNT(input.data) + LDNS_ARCOUNT(input.data) > query->has_edns;
    if (has_others) {
        size_t size = DNS_HEADER_SIZE + query->name.length + 4;
        input = reader_over(memcpy(question, input.data, size), size);
        memset(question + RECORD_COUNTS_AT, 0, RECORD_COUNTS_SIZE);
    }
    ldns_pkt *theirs = check_message(input.data, input.size);
    check_same_question(query, theirs);
    if (!has_others)
        check_same_edns(query, theirs);
    ldns_pkt_free(theirs);
}

/* False if it is too long, has a reserved kind of label, or points at the header or not backward.
 */
static bool step_over_name(struct reader *input)
{
    size_t start = input->position;
    uint8_t length = 0;
    while ((length = read_u8(input)) > 0 && length <= NAME_LABEL_LIMIT)
        read_bytes(input, length);
    if (length == 0)
        return input->position - start <= NAME_WIRE_LIMIT;
    size_t target = (size_t)(length & NAME_LABEL_LIMIT) << 8 | read_u8(input);
    return length >= 0xc0 && target >= DNS_HEADER_SIZE && target < start &&
           input->position - start <= NAME_WIRE_LIMIT;
}

static bool options_overrun(struct reader options)
{
    while (reader_left(&options) >= 4 && !options.failed) {
        read_u16(&options);
        read_bytes(&options, read_u16(&options));
    }
    return options.failed || reader_left(&options) > 0;
}

/* `*may_be_opt` is false outside the additional section and after an OPT record. */
static bool record_has_listed_flaw(struct reader *input, bool *may_be_opt)
{
    size_t start = input->position;
    if (!step_over_name(input))
        return true;
    bool at_root = input->position == start + 1;
    uint16_t type = read_u16(input);
    uint8_t version = (uint8_t)(read_u32(input) & 0xff);
    read_u16(input);
    uint16_t size = read_u16(input);
    const uint8_t *data = read_bytes(input, size);
    if (input->failed || type != TYPE_OPT)
        return input->failed;
    bool misplaced = !*may_be_opt || !at_root;
    *may_be_opt = false;
    return misplaced || version != 0 || options_overrun(reader_over(data, size));
}

static bool has_listed_flaw(struct reader input)
{
    const uint8_t *header = read_bytes(&input, DNS_HEADER_SIZE);
    if (LDNS_QR_WIRE(header) || LDNS_OPCODE_WIRE(header) != 0 || LDNS_QDCOUNT(header) != 1 ||
        LDNS_ANCOUNT(header) > 0 || !step_over_name(&input))
        return true;
    uint16_t type = read_u16(&input);
    read_u16(&input);
    if (type == TYPE_OPT || (LDNS_NSCOUNT(header) > 0 && type != TYPE_IXFR))
        return true;
    bool may_be_opt = false;
    for (unsigned i = 0; i < LDNS_NSCOUNT(header) + LDNS_ARCOUNT(header) + 0U; i++) {
        may_be_opt |= i == LDNS_NSCOUNT(header);
        if (record_has_listed_flaw(&input, &may_be_opt))
            return true;
    }
    return reader_left(&input) > 0;
}

void fuzz_query(struct reader input, const char *format)
{
    (void)format;
    struct query query;
    if (query_parse(&query, input.data, input.size) == RCODE_NOERROR) {
        CHECK(!has_listed_flaw(input));
        check_accepted(&query, input);
    } else if (is_read_by_ldns(input)) {
        CHECK(has_listed_flaw(input));
    }
}
