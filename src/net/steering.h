/*
 * A socket's receive queue drops whatever comes once it is full, so a client that floods would
 * cost all others on its listener their queries. Such a listener therefore has a second socket on
 * the same port, the side lane, and a filter in the kernel that sends flooders' datagrams there.
 * They are served as before, but fill only their own queue.
 */
#pragma once

#include "dnsmoat/base/address.h"
#include "dnsmoat/base/clock.h"

/* An address stays in the side lane this long after it was last found flooding. */
#define STEERING_TIME (2 * SECOND)

enum {
    /* Further flooders stay in the main lane. */
    STEERING_LIMIT = 32
};

/* Empty when zeroed. */
struct steering {
    size_t count;
    struct flooder {
        struct address address;
        int64_t until;
    } flooders[STEERING_LIMIT];
};

/* Opens the side lane of a bound UDP socket, with nobody in it; -1 if the kernel will not. */
int steering_open_lane(int main_lane);

/* `socket` is either lane. */
void steering_divert(struct steering *steering, int socket, const struct address *flooder,
                     int64_t now);
void steering_expire(struct steering *steering, int socket, int64_t now);
