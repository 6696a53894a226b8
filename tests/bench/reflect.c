/* What the kernel alone costs: sends each datagram on 127.0.0.1:PORT back as an NXDOMAIN. */
#include <arpa/inet.h>
#include <stdio.h>

#include "dnsmoat/base/report.h"
#include "dnsmoat/base/units.h"
#include "dnsmoat/dns/protocol.h"

enum {
    BATCH = 64,
    PACKET_SIZE = 512,
};

struct slot {
    struct sockaddr_in peer;
    struct iovec room;
    uint8_t bytes[PACKET_SIZE];
};

static bool reflect_batch(int listener, struct slot *slots, struct mmsghdr *messages)
{
    int count = recvmmsg(listener, messages, BATCH, MSG_WAITFORONE, NULL);
    for (int i = 0; i < count; i++) {
        slots[i].bytes[2] |= FLAG_QR >> 8;
        slots[i].bytes[3] = RCODE_NXDOMAIN;
        slots[i].room.iov_len = messages[i].msg_len;
    }
    bool good = count > 0 && sendmmsg(listener, messages, (unsigned)count, 0) > 0;
    for (int i = 0; i < count; i++)
        slots[i].room.iov_len = PACKET_SIZE;
    return good;
}

static void reflect(int listener)
{
    struct slot slots[BATCH];
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < BATCH; i++) {
        slots[i].room = (struct iovec){slots[i].bytes, PACKET_SIZE};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &slots[i].peer,
                                              .msg_namelen = sizeof(slots[i].peer),
                                              .msg_iov = &slots[i].room,
                                              .msg_iovlen = 1};
    }
    while (reflect_batch(listener, slots, messages))
        continue;
}

int main(int count, char **words)
{
    uint64_t port = 0;
    if (count != 2 || !number_parse(words[1], UINT16_MAX, &port)) {
        fprintf(stderr, "usage: %s PORT\n", words[0]);
        return EXIT_USAGE;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_DGRAM, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0)
        reflect(listener);
    perror(words[0]);
    return EXIT_BROKEN;
}
