/*
 * The control protocol: one JSON line in; a line for each row, then one with the result, out. The
 * reply to a change is held back until the change is on disk.
 */
#pragma once

#include "dnsmoat/base/list.h"
#include "dnsmoat/dns/domain.h"
#include "dnsmoat/net/control.h"

struct control_desk {
    struct control *socket;
    struct domains *domains;
    struct list held; /* replies, oldest first */
};

struct daemon;

/* `group` may be CONTROL_NO_GROUP. Close the desk whether or not this succeeds. */
bool control_desk_open(struct daemon *daemon, gid_t group, struct error *error);
void control_desk_close(struct daemon *daemon);

/* Call after each commit: sends the replies that waited for it. */
void control_desk_settle(struct daemon *daemon);
