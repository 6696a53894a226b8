/*
 * The helper process that changes the egress sets of one nftables table, and what is said to it.
 * It carries orders out in turn. It empties the sets when it starts and when its socket closes; if
 * it is killed, the table's `alive` set runs out and the rules pass nothing.
 */
#pragma once

#include <sys/types.h>

#include "dnsmoat/base/address.h"
#include "dnsmoat/base/report.h"

enum {
    FIREWALL_TARGET_LIMIT = 64,
    FIREWALL_SECONDS_LIMIT = 10 * 24 * 60 * 60,
};

enum firewall_verb {
    FIREWALL_OPEN = 1,
    FIREWALL_CLOSE,
};

/* One message on the socket. The helper ends at one that is not valid. */
struct firewall_order {
    uint64_t token; /* FIREWALL_OPEN: not 0, and given back in the receipt */
    uint32_t verb;
    uint32_t seconds;
    uint32_t count;
    struct address source;
    struct endpoint targets[FIREWALL_TARGET_LIMIT]; /* distinct, and of the source's family */
};

/* With token 0 it tells that the sets were found emptied, as after the ruleset is loaded anew. */
struct firewall_receipt {
    uint64_t token;
    int64_t error; /* an errno, or 0 */
};

struct firewall {
    pid_t pid;
    int socket; /* SOCK_SEQPACKET; the caller's to close */
};

bool firewall_order_is_valid(const struct firewall_order *order);

/* A socket to nftables in this thread's network namespace, or -1. */
int firewall_connect(struct error *error);

/* Takes `netlink` over and forks, so call it before any thread starts. */
bool firewall_start(struct firewall *firewall, int netlink, const char *table, struct error *error);

/* Once the socket is closed: waits until the sets are empty and the helper has ended. */
void firewall_wait(const struct firewall *firewall);
