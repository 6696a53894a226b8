/*
 * The benchmark's clients. They talk only to 127.0.0.1, stop at a time and at a count, and print
 * one JSON object. They never sleep, so no server pays for waking them.
 */
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/cursor.h"
#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/random.h"
#include "dnsmoat/base/report.h"
#include "dnsmoat/base/units.h"
#include "dnsmoat/dns/protocol.h"

/* A query not answered in this time is lost. */
#define PATIENCE SECOND
#define HONEST_INTERVAL MILLISECOND
#define FIRST_AGENT 0x7f010001U  /* 127.1.0.1 */
#define HONEST_AGENT 0x7f020001U /* 127.2.0.1 */

enum {
    BATCH = 32,
    WINDOW = 128,
    PACKET_SIZE = 512,
    SECONDS_LIMIT = 300,
    QUERY_LIMIT = 500000000,
    AGENT_LIMIT = 65000,
    MIRRORED_NAMES = 1000,
    ID_COUNT = 65536,
};

enum names {
    NAMES_DENIED,
    NAMES_LOCAL,
    NAMES_MIRRORED,
};

struct client {
    int socket;
    struct sockaddr_in server;
    enum names names;
    uint64_t rules;
    uint32_t first_agent;
    uint64_t agents;
    bool segmented; /* a batch is one send, which the kernel cuts into ordinary datagrams */
    struct hash_key key;
    uint64_t sent;
    uint64_t answered;
    uint64_t wrong;
    int64_t sent_at[ID_COUNT]; /* 0 unless the query with this ID is open */
    int64_t *delays;           /* of each answer, or NULL */
};

static void write_number(struct writer *out, uint64_t number, unsigned base, int digits)
{
    uint8_t text[16];
    for (int i = digits - 1; i >= 0; i--, number /= base)
        text[i] = (uint8_t) "0123456789abcdef"[number % base];
    write_bytes(out, text, (size_t)digits);
}

static void write_text(struct writer *out, const char *text)
{
    write_bytes(out, text, strlen(text));
}

/* All names of one kind are equally long, as segmenting needs. servers.py lists the same names. */
static void write_name(struct writer *out, const struct client *client, uint64_t chance)
{
    if (client->names == NAMES_DENIED) {
        write_u8(out, 16);
        write_number(out, chance, 16, 16);
        write_text(out, "\10other");
        write_number(out, chance, 10, 3);
    } else if (client->names == NAMES_LOCAL) {
        write_text(out, "\5host");
        write_number(out, chance % 8, 10, 1);
        write_text(out, "\7sandbox");
    } else {
        write_text(out, "\3www\13site");
        write_number(out, chance % MIRRORED_NAMES * (client->rules / MIRRORED_NAMES), 10, 7);
    }
    write_text(out, client->names == NAMES_LOCAL ? "\10internal" : "\7example");
    write_u8(out, 0);
}

static void write_query(struct writer *out, const struct client *client, uint64_t number)
{
    write_u16(out, (uint16_t)number);
    write_bytes(out, "\1\0\0\1\0\0\0\0\0\0", DNS_HEADER_SIZE - 2);
    write_name(out, client, hash_bytes(&client->key, &number, sizeof(number)));
    write_u16(out, TYPE_A);
    write_u16(out, CLASS_IN);
}

struct envelope {
    struct iovec bytes;
    alignas(struct cmsghdr) char source[CMSG_SPACE(sizeof(struct in_pktinfo))];
};

static struct msghdr address_to_server(struct client *client, struct envelope *envelope,
                                       uint64_t number)
{
    struct in_pktinfo from = {0};
    from.ipi_spec_dst.s_addr = htonl(client->first_agent + (uint32_t)(number % client->agents));
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof(from)), .cmsg_level = IPPROTO_IP, .cmsg_type = IP_PKTINFO};
    memcpy(envelope->source, &header, sizeof(header));
    memcpy(envelope->source + CMSG_LEN(0), &from, sizeof(from));
    return (struct msghdr){.msg_name = &client->server,
                           .msg_namelen = sizeof(client->server),
                           .msg_iov = &envelope->bytes,
                           .msg_iovlen = 1,
                           .msg_control = envelope->source,
                           .msg_controllen = sizeof(envelope->source)};
}

static void send_queries(struct client *client, unsigned count, int64_t now)
{
    uint8_t bytes[BATCH * PACKET_SIZE];
    struct writer out = writer_over(bytes, sizeof(bytes));
    for (unsigned i = 0; i < count; i++)
        write_query(&out, client, client->sent + i);
    int size = (int)(out.position / count);
    if (client->segmented && client->sent == 0)
        (void)setsockopt(client->socket, SOL_UDP, UDP_SEGMENT, &size, sizeof(size));

    struct envelope envelopes[BATCH];
    struct mmsghdr messages[BATCH];
    unsigned sends = client->segmented ? 1 : count;
    for (unsigned i = 0; i < sends; i++) {
        envelopes[i].bytes = (struct iovec){bytes + i * (size_t)size, out.position / sends};
        messages[i].msg_hdr = address_to_server(client, &envelopes[i], client->sent + i);
    }
    if (sendmmsg(client->socket, messages, sends, 0) != (int)sends) {
        perror("sendmmsg");
        exit(EXIT_BROKEN);
    }
    for (unsigned i = 0; i < count; i++)
        client->sent_at[client->sent++ % ID_COUNT] = now;
}

static void note_reply(struct client *client, const uint8_t *reply, int64_t now)
{
    int64_t *sent_at = &client->sent_at[reply[0] << 8 | reply[1]];
    if (*sent_at == 0)
        return;
    if (client->delays != NULL)
        client->delays[client->answered] = now - *sent_at;
    *sent_at = 0;
    client->answered++;
    int rcode = reply[3] & 15;
    bool has_records = reply[7] > 0;
    client->wrong += client->names == NAMES_DENIED ? rcode != RCODE_NXDOMAIN
                                                   : rcode != RCODE_NOERROR || !has_records;
}

static bool take_replies(struct client *client)
{
    uint8_t replies[BATCH][PACKET_SIZE];
    struct iovec rooms[BATCH];
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        rooms[i] = (struct iovec){replies[i], PACKET_SIZE};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &rooms[i], .msg_iovlen = 1};
    }
    int count = recvmmsg(client->socket, messages, BATCH, MSG_DONTWAIT, NULL);
    int64_t now = clock_now().steady;
    for (int i = 0; i < count; i++) {
        if (messages[i].msg_len >= DNS_HEADER_SIZE)
            note_reply(client, replies[i], now);
    }
    return count > 0;
}

static void take_last_replies(struct client *client)
{
    int64_t end = clock_now().steady + PATIENCE;
    while (client->answered < client->sent && clock_now().steady < end)
        take_replies(client);
}

/* Polling without a break would keep taking the socket's memory from the server's core. */
static void spin_until(int64_t time)
{
    while (clock_now().steady < time)
        continue;
}

/* Keeps WINDOW queries open. */
static void saturate(struct client *client, int64_t end)
{
    uint64_t given_up = 0;
    int64_t heard = clock_now().steady;
    for (int64_t now = heard; now < end && client->sent < QUERY_LIMIT; now = clock_now().steady) {
        if (client->sent + BATCH <= client->answered + given_up + WINDOW)
            send_queries(client, BATCH, now);
        if (take_replies(client)) {
            heard = now;
        } else if (now - heard > PATIENCE) {
            given_up = client->sent - client->answered;
            heard = now;
        } else {
            spin_until(now + 10);
        }
    }
    take_last_replies(client);
}

static int compare_delays(const void *a, const void *b)
{
    int64_t difference = *(const int64_t *)a - *(const int64_t *)b;
    return (difference > 0) - (difference < 0);
}

/* The flooder waits for nothing and reads nothing. */
static void ask_during_flood(struct client *honest, struct client *flooder, int64_t end)
{
    int64_t due = clock_now().steady;
    honest->delays = memory_zeroed((size_t)((end - due) / HONEST_INTERVAL) + 2, sizeof(int64_t));
    for (int64_t now = due; now < end && flooder->sent < QUERY_LIMIT; now = clock_now().steady) {
        if (now >= due) {
            send_queries(honest, 1, now);
            due = now + HONEST_INTERVAL;
        }
        send_queries(flooder, BATCH, now);
        take_replies(honest);
    }
    take_last_replies(honest);
    qsort(honest->delays, honest->answered, sizeof(int64_t), compare_delays);
    printf("\"flood\": %ju, \"median\": %jd, \"percentile_99\": %jd, ", (uintmax_t)flooder->sent,
           (intmax_t)honest->delays[honest->answered / 2],
           (intmax_t)honest->delays[honest->answered * 99 / 100]);
    free(honest->delays);
}

static struct client *client_create(uint64_t port, enum names names, uint32_t first_agent)
{
    const int room = 1 << 20;
    struct client *client = memory_zeroed(1, sizeof(*client));
    client->socket = socket(AF_INET, SOCK_DGRAM, 0);
    (void)setsockopt(client->socket, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room));
    client->server = (struct sockaddr_in){.sin_family = AF_INET,
                                          .sin_port = htons((uint16_t)port),
                                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
    client->names = names;
    client->first_agent = first_agent;
    client->agents = 1;
    random_fill(&client->key, sizeof(client->key));
    return client;
}

static void print_counts(const struct client *client)
{
    printf("\"sent\": %ju, \"answered\": %ju, \"wrong\": %ju}\n", (uintmax_t)client->sent,
           (uintmax_t)client->answered, (uintmax_t)client->wrong);
}

static bool parse_names(const char *word, enum names *names)
{
    static const char *const words[] = {"denied", "local", "mirrored"};
    for (*names = 0; *names < ARRAY_LENGTH(words); (*names)++) {
        if (strcmp(word, words[*names]) == 0)
            return true;
    }
    return false;
}

int main(int count, char **words)
{
    enum names names = NAMES_DENIED;
    uint64_t port = 0;
    int64_t duration = 0;
    uint64_t rules = 0;
    uint64_t agents = 0;
    bool flood = count == 6 && strcmp(words[1], "flood") == 0;
    if (count != 6 || (!flood && !parse_names(words[1], &names)) ||
        !number_parse(words[2], UINT16_MAX, &port) || !duration_parse(words[3], &duration) ||
        duration > SECONDS_LIMIT * SECOND || !number_parse(words[4], UINT32_MAX, &rules) ||
        !number_parse(words[5], AGENT_LIMIT, &agents)) {
        fprintf(stderr,
                "usage: %s denied|local|mirrored|flood PORT TIME RULES AGENTS\n"
                "Each query comes from the next of AGENTS addresses; with 0, one address sends "
                "whole batches, which is faster.\n",
                words[0]);
        return EXIT_USAGE;
    }
    struct client *client = client_create(port, names, FIRST_AGENT);
    client->rules = rules;
    client->segmented = agents == 0;
    client->agents = LARGER(agents, 1);
    printf("{");
    if (flood) {
        struct client *honest = client_create(port, NAMES_LOCAL, HONEST_AGENT);
        ask_during_flood(honest, client, clock_now().steady + duration);
        print_counts(honest);
        free(honest);
    } else {
        saturate(client, clock_now().steady + duration);
        print_counts(client);
    }
    free(client);
    return EXIT_DONE;
}
