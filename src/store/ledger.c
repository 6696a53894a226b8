#include "ledger.h"

#include <stdlib.h>

#include "dnsmoat/base/random.h"
#include "page.h"

enum {
    OWN_ROWS = -1 /* as a source */
};

/* The time leads each key so that rows, which come in its order, land on the same few pages. */
static const char schema[] =
    "CREATE TABLE IF NOT EXISTS imported (time INTEGER, hash INTEGER, count INTEGER NOT NULL,"
    " PRIMARY KEY (time, hash)) WITHOUT ROWID;"
    "CREATE TEMP TABLE seen (time INTEGER, hash INTEGER, source INTEGER, count INTEGER NOT NULL,"
    " PRIMARY KEY (time, hash, source)) WITHOUT ROWID";

/* Fingerprints are stored, so what goes into them can never change. */
static int64_t fingerprint(struct ledger *ledger, const char *const texts[3],
                           const int64_t numbers[3])
{
    static const struct hash_key key = {{0}};
    buffer_clear(&ledger->scratch);
    for (size_t i = 0; i < 3; i++) {
        uint8_t bytes[sizeof(uint64_t)];
        struct writer writer = writer_over(bytes, sizeof(bytes));
        write_u64(&writer, (uint64_t)numbers[i]);
        buffer_append(&ledger->scratch, bytes, sizeof(bytes));
        const char *text = texts[i] != NULL ? texts[i] : "";
        buffer_append(&ledger->scratch, text, strlen(text) + 1);
    }
    return (int64_t)hash_bytes(&key, ledger->scratch.data, ledger->scratch.length);
}

/* `*result` is the number that the statement returns, or else how many rows it changed. */
static bool run(struct ledger *ledger, sqlite3_stmt *statement, const int64_t values[3],
                int64_t *result)
{
    for (int i = 0; i < 3; i++)
        sqlite3_bind_int64(statement, i + 1, values[i]);
    int code = sqlite3_step(statement);
    *result = code == SQLITE_ROW ? sqlite3_column_int64(statement, 0)
                                 : sqlite3_changes(ledger->database->handle);
    bool good = database_check(ledger->database, code);
    sqlite3_reset(statement);
    return good;
}

static bool raise_to(struct ledger *ledger, int64_t time, int64_t hash, int64_t count, bool *is_new)
{
    int64_t changes = 0;
    bool good = run(ledger, ledger->raise, (const int64_t[]){time, hash, count}, &changes);
    *is_new = good && changes > 0;
    return good;
}

/* The reply and the score are left out: a file that has grown may tell more of the same query. */
bool ledger_note_row(struct ledger *ledger, const struct log_row *row, int64_t source,
                     uint64_t mark, bool *is_new)
{
    int64_t hash = fingerprint(ledger, (const char *const[]){row->agent, row->client, row->asked},
                               (const int64_t[]){row->type, row->verdict, (int64_t)mark});
    const int64_t key[] = {mark != 0 ? 0 : row->time, hash, source};
    int64_t count = 0;
    return run(ledger, ledger->see_first, key, &count) &&
           (count == 1 || run(ledger, ledger->see_again, key, &count)) &&
           raise_to(ledger, key[0], hash, count, is_new);
}

bool ledger_note_entry(struct ledger *ledger, enum log_table table, const struct log_entry *entry,
                       bool *is_new)
{
    int64_t hash =
        fingerprint(ledger, (const char *const[]){entry->agent, entry->name, entry->kind},
                    (const int64_t[]){table, entry->uid, LOG_ABSENT});
    return raise_to(ledger, entry->time, hash, 1, is_new);
}

static bool take_in_table(struct ledger *ledger, struct page *page, size_t table, int64_t after)
{
    bool good = true;
    bool is_new = false;
    while (good && (good = page_load(page, ledger->database, table, after, INT64_MAX)) &&
           page->count > 0) {
        for (size_t i = 0; good && i < page->count; i++) {
            bool is_row = table == PAGE_OF_QUERIES;
            after = is_row ? page->rows[i].id : page->entries[i].id;
            good = is_row ? ledger_note_row(ledger, &page->rows[i], OWN_ROWS, 0, &is_new)
                          : ledger_note_entry(ledger, (enum log_table)table, &page->entries[i],
                                              &is_new);
        }
    }
    return good;
}

static bool take_in(struct ledger *ledger)
{
    int64_t sealed = 0;
    struct page *page = memory_zeroed(1, sizeof(*page));
    bool good =
        database_number(ledger->database, &sealed, "SELECT value FROM meta WHERE key = 'imported'");
    for (size_t table = 0; good && table <= PAGE_OF_QUERIES; table++)
        good = take_in_table(ledger, page, table, table == PAGE_OF_QUERIES ? sealed : 0);
    page_clear(page);
    free(page);
    return good;
}

bool ledger_open(struct ledger *ledger)
{
    struct database *database = ledger->database;
    if (!database_run(database, "%s", schema))
        return false;
    ledger->see_first =
        database_prepare(database, "INSERT OR IGNORE INTO seen VALUES (?, ?, ?, 1)");
    ledger->see_again =
        database_prepare(database, "UPDATE seen SET count = count + 1"
                                   " WHERE time = ? AND hash = ? AND source = ? RETURNING count");
    ledger->raise =
        database_prepare(database, "INSERT OR FAIL INTO imported VALUES (?, ?, ?) ON CONFLICT"
                                   " DO UPDATE SET count = excluded.count"
                                   " WHERE excluded.count > count");
    return ledger->see_first != NULL && ledger->see_again != NULL && ledger->raise != NULL &&
           take_in(ledger);
}

bool ledger_seal(struct ledger *ledger)
{
    int64_t last = 0;
    return schema_last_id(ledger->database, QUERY_TABLE, &last) &&
           database_run(ledger->database, "REPLACE INTO meta VALUES ('imported', %lld)", last);
}

void ledger_free(struct ledger *ledger)
{
    sqlite3_finalize(ledger->see_first);
    sqlite3_finalize(ledger->see_again);
    sqlite3_finalize(ledger->raise);
    buffer_free(&ledger->scratch);
}
