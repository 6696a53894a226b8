#include "dnsmoat/dns/query.h"

#include "dnsmoat/base/memory.h"

enum {
    POINTER_BITS = 0xc0,
    EDNS_DNSSEC_OK = 0x8000,
};

struct parser {
    struct reader reader;
    struct query *query;
    uint8_t edns_version;
};

/* Owners outside the question are never used, so a pointer is checked and not followed. */
static void skip_name(struct reader *reader)
{
    size_t start = reader->position;
    uint8_t length = read_u8(reader);
    for (; length > 0 && length <= NAME_LABEL_LIMIT; length = read_u8(reader))
        read_bytes(reader, length);
    bool valid = length == 0;
    if (length >= POINTER_BITS) {
        size_t target = (size_t)(length - POINTER_BITS) << 8 | read_u8(reader);
        valid = target >= DNS_HEADER_SIZE && target < start;
    }
    if (!valid || reader->position - start > NAME_WIRE_LIMIT)
        reader->failed = true;
}

static void read_questions(struct parser *parser, unsigned count)
{
    struct reader *reader = &parser->reader;
    struct query *query = parser->query;
    if (count == 0)
        return;
    name_read(&query->name, reader);
    query->type = read_u16(reader);
    query->class = read_u16(reader);
    query->has_question = !reader->failed;
    for (unsigned i = 1; i < count && !reader->failed; i++) {
        skip_name(reader);
        read_u32(reader);
    }
}

static bool options_are_whole(const uint8_t *data, size_t size)
{
    struct reader options = reader_over(data, size);
    while (!options.failed && reader_left(&options) > 0) {
        read_u16(&options);
        read_bytes(&options, read_u16(&options));
    }
    return !options.failed;
}

static void read_record(struct parser *parser, bool is_additional)
{
    struct reader *reader = &parser->reader;
    struct query *query = parser->query;
    size_t start = reader->position;
    skip_name(reader);
    bool owner_is_root = reader->position == start + 1;
    uint16_t type = read_u16(reader);
    uint16_t udp_size = read_u16(reader);
    uint32_t ttl = read_u32(reader);
    uint16_t size = read_u16(reader);
    const uint8_t *data = read_bytes(reader, size);
    if (type != TYPE_OPT)
        return;
    /* RFC 6891 section 7: the FORMERR for a bad OPT carries an OPT. */
    bool is_second = query->has_edns;
    query->has_edns = true;
    query->dnssec_ok = (ttl & EDNS_DNSSEC_OK) != 0;
    query->udp_size = SMALLER(LARGER(udp_size, DNS_PLAIN_UDP_LIMIT), DNS_EDNS_UDP_LIMIT);
    parser->edns_version = (uint8_t)(ttl >> 16);
    /* The options of a later version need not look like ours. */
    if (reader->failed || is_second || !is_additional || !owner_is_root ||
        (parser->edns_version == 0 && !options_are_whole(data, size)))
        reader->failed = true;
}

enum rcode query_parse(struct query *query, const uint8_t *packet, size_t size)
{
    struct parser parser = {.reader = reader_over(packet, size), .query = query};
    struct reader *reader = &parser.reader;
    memset(query, 0, offsetof(struct query, name.wire) + 1);
    query->udp_size = DNS_PLAIN_UDP_LIMIT;
    query->id = read_u16(reader);
    query->flags = read_u16(reader);
    unsigned questions = read_u16(reader);
    unsigned answers = read_u16(reader);
    unsigned authorities = read_u16(reader);
    unsigned additionals = read_u16(reader);
    if (reader->failed)
        return RCODE_NONE;

    read_questions(&parser, questions);
    for (unsigned i = 0; i < answers + authorities + additionals && !reader->failed; i++)
        read_record(&parser, i >= answers + authorities);

    if ((query->flags & FLAG_QR) != 0)
        return RCODE_NONE;
    if ((query->flags & FLAG_OPCODE) != 0)
        return RCODE_NOTIMP;
    if (reader->failed || reader_left(reader) > 0)
        return RCODE_FORMERR;
    if (parser.edns_version != 0)
        return RCODE_BADVERS;
    /* RFC 9619 allows one question; only IXFR (RFC 1995) brings a record of its own. */
    if (questions != 1 || answers > 0 || (authorities > 0 && query->type != TYPE_IXFR) ||
        query->type == TYPE_OPT)
        return RCODE_FORMERR;
    return RCODE_NOERROR;
}
