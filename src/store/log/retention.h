/*
 * Keeps the log and its write-ahead file together under the size limit, and rows under the age
 * limit. Each table beside the queries has a share of its own; the queries get the rest. Within
 * theirs, connections give way by class, as connections.h says. On a volume that is too small for
 * the limit, the log keeps to what fits.
 */
#pragma once

#include "dnsmoat/base/clock.h"
#include "dnsmoat/store/store.h"
#include "log.h"

struct retention {
    struct store_limits limits;
    int64_t room;         /* on the volume; 0 before the first look */
    int64_t peak_size;    /* of the main file, since the start */
    bool is_cramped;      /* rows have been removed for lack of room, and it still lacks */
    int64_t clock_offset; /* wall minus steady, as far as it is believed */
    int64_t agreed_at;    /* steady: when the wall clock last agreed with that */
    int64_t rescan_at;    /* steady */
    /* For each table but the connections: rows below this id are dated in the future. */
    int64_t dated_from[LOG_ALL_TABLE_COUNT];
};

/*
 * The wall clock is believed as it is `now`. That cannot be left to the first pruning, which a busy
 * machine puts off until rows are logged: and a machine is busy, and sets its clock, as it boots.
 */
void retention_init(struct retention *retention, struct store_limits limits, struct moment now);

/* The size at which rows are being removed, if that is under the limit; else 0. */
uint64_t retention_volume_limit(const struct retention *retention);

/* How many bytes of the ring one transaction may take. */
uint64_t retention_batch_size(const struct retention *retention);

/*
 * Fails while another program's open transaction has made the write-ahead file outgrow the limit.
 * Not within a transaction.
 */
bool retention_has_room(struct retention *retention, struct log *log, int64_t timeout);

/* Deletes a bounded amount, in a transaction of its own; `*more` tells that it is not finished. */
bool retention_prune(struct retention *retention, struct log *log, struct moment now,
                     int64_t timeout, bool *more);
