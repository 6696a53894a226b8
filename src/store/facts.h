/*
 * The state database. It is a file apart from the log, so that losing the log refunds nothing.
 * The reason for a failure is in `database.error`.
 */
#pragma once

#include "database.h"
#include "dnsmoat/store/store.h"

struct facts {
    struct database database;
    const struct folder *folder;
    char *loss_marker; /* a file that exists from a loss until the daemon has made up for it */
    bool lost;
    struct journal
        unlogged;   /* the payments of stored receipts, until the log is known to have them */
    bool unsettled; /* there are commits that only the write-ahead file has */
};

void facts_init(struct facts *facts, const struct folder *folder);
void facts_free(struct facts *facts);

/* Checks the whole file, and starts a new one if it is damaged. */
bool facts_open(struct facts *facts);
bool facts_visit(struct facts *facts, store_fact_visitor *visit, void *context);

/* Returns once the journal's facts are on the disk. */
bool facts_commit(struct facts *facts, const struct journal *journal);
void facts_forget_loss(struct facts *facts);

/* Moves commits to the main file: SQLite takes a damaged write-ahead file for a shorter one. */
void facts_settle(struct facts *facts);
