/* What a database has been given before: a count for each time and fingerprint. */
#pragma once

#include "schema.h"

/* Set `database`, and zero the rest. Every call goes within one transaction. */
struct ledger {
    struct database *database;
    sqlite3_stmt *see_first;
    sqlite3_stmt *see_again;
    sqlite3_stmt *raise;
    struct buffer scratch;
};

/* Also takes in the rows that the database got in another way, as a copy of a daemon's log has. */
bool ledger_open(struct ledger *ledger);
/* Notes that every row is accounted for. */
bool ledger_seal(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

bool ledger_note_row(struct ledger *ledger, const struct log_row *row, int64_t source,
                     uint64_t mark, bool *is_new);
bool ledger_note_entry(struct ledger *ledger, enum log_table table, const struct log_entry *entry,
                       bool *is_new);
