#include "page.h"

#define NOTICE_SHAPE                                                                               \
    "id, time, until, agent, name, kind, text, NULL, NULL, score, uid, NULL, NULL, NULL"

/* For the smaller tables, what goes into each member of a log_entry in turn. */
static const char *const selections[] = {
    [LOG_LEASES] =
        "id, time, until, agent, name, NULL, NULL, rule, upstream, NULL, NULL, bits, opened, NULL",
    [LOG_ALERTS] = NOTICE_SHAPE,
    [LOG_ACTIONS] = NOTICE_SHAPE,
    [LOG_UNLOGGED] =
        "id, time, until, agent, NULL, reason, NULL, NULL, NULL, NULL, NULL, NULL, NULL, count",
    [PAGE_OF_QUERIES] = (QUERY_COLUMNS),
};

#define BRIEF_COLUMNS "id, time, agent, client, name, asked, type, verdict, rule, base, score, bits"

/* Where a column of the queries is in the selection; -1 if it is left out. */
static int place(const struct page *page, int column)
{
    static const uint8_t counted_from_one[COLUMN_COUNTRY + 1] = {
        [COLUMN_ID] = 1,   [COLUMN_TIME] = 2,  [COLUMN_AGENT] = 3,  [COLUMN_CLIENT] = 4,
        [COLUMN_NAME] = 5, [COLUMN_ASKED] = 6, [COLUMN_TYPE] = 7,   [COLUMN_VERDICT] = 8,
        [COLUMN_RULE] = 9, [COLUMN_BASE] = 10, [COLUMN_SCORE] = 11, [COLUMN_BITS] = 12,
    };
    return page->brief ? counted_from_one[column] - 1 : column;
}

static int64_t number_at(sqlite3_stmt *found, int column)
{
    if (column < 0)
        return LOG_ABSENT;
    sqlite3_value *value = sqlite3_column_value(found, column);
    return sqlite3_value_type(value) == SQLITE_NULL ? LOG_ABSENT : sqlite3_value_int64(value);
}

static const char *text_at(struct page *page, sqlite3_stmt *found, int column)
{
    const char *text = column >= 0 ? (const char *)sqlite3_column_text(found, column) : NULL;
    return text != NULL ? arena_text(&page->text, text) : NULL;
}

static void copy_names(struct page *page, sqlite3_stmt *found, struct log_row *row)
{
    row->name = text_at(page, found, place(page, COLUMN_NAME));
    if (row->name == NULL)
        return;
    const char *asked = text_at(page, found, place(page, COLUMN_ASKED));
    row->asked = asked != NULL ? asked : row->name;
    int64_t base = number_at(found, place(page, COLUMN_BASE));
    if (base >= 0 && (uint64_t)base < strlen(row->name))
        row->base = row->name + base;
}

static void copy_row(struct page *page, sqlite3_stmt *found, struct log_row *row)
{
    const char *agent = text_at(page, found, place(page, COLUMN_AGENT));
    const char *client = text_at(page, found, place(page, COLUMN_CLIENT));
    *row = (struct log_row){
        .id = number_at(found, place(page, COLUMN_ID)),
        .time = number_at(found, place(page, COLUMN_TIME)),
        .agent = agent != NULL ? agent : "",
        .client = client != NULL && client[0] == '\0' ? agent : client,
        .transport = number_at(found, place(page, COLUMN_TRANSPORT)),
        .type = number_at(found, place(page, COLUMN_TYPE)),
        .verdict = number_at(found, place(page, COLUMN_VERDICT)),
        .rcode = number_at(found, place(page, COLUMN_RCODE)),
        .rule = text_at(page, found, place(page, COLUMN_RULE)),
        .score = number_at(found, place(page, COLUMN_SCORE)),
        .entropy = number_at(found, place(page, COLUMN_ENTROPY)),
        .length = number_at(found, place(page, COLUMN_LENGTH)),
        .rate = number_at(found, place(page, COLUMN_RATE)),
        .unique_subdomains = number_at(found, place(page, COLUMN_UNIQUE_SUBDOMAINS)),
        .bits = number_at(found, place(page, COLUMN_BITS)),
        .answers = text_at(page, found, place(page, COLUMN_ANSWERS)),
        .asn = number_at(found, place(page, COLUMN_ASN)),
        .country = text_at(page, found, place(page, COLUMN_COUNTRY)),
    };
    copy_names(page, found, row);
}

static void copy_entry(struct page *page, sqlite3_stmt *found, struct log_entry *entry)
{
    int column = 0;
    entry->id = number_at(found, column++);
    entry->time = number_at(found, column++);
    entry->until = number_at(found, column++);
    entry->agent = text_at(page, found, column++);
    entry->name = text_at(page, found, column++);
    entry->kind = text_at(page, found, column++);
    entry->text = text_at(page, found, column++);
    entry->rule = text_at(page, found, column++);
    entry->upstream = text_at(page, found, column++);
    entry->score = number_at(found, column++);
    entry->uid = number_at(found, column++);
    entry->bits = number_at(found, column++);
    entry->opened = number_at(found, column++);
    entry->count = number_at(found, column);
}

bool page_load(struct page *page, struct database *database, size_t table, int64_t after,
               int64_t through)
{
    page_clear(page);
    bool queries = table == PAGE_OF_QUERIES;
    sqlite3_stmt *found = database_prepare(
        database, "SELECT %s FROM %s WHERE id > %lld AND id <= %lld ORDER BY id",
        page->brief ? BRIEF_COLUMNS : selections[table],
        queries ? QUERY_TABLE : schema_table_name((enum log_table)table), after, through);
    if (found == NULL)
        return database_blame_file(database);
    int code = SQLITE_OK;
    while (page->count < PAGE_ROWS && (code = sqlite3_step(found)) == SQLITE_ROW) {
        /* A damaged file can give rows out of order, and paging by id would then never end. */
        if (number_at(found, 0) <= after)
            continue;
        after = number_at(found, 0);
        if (queries)
            copy_row(page, found, &page->rows[page->count++]);
        else
            copy_entry(page, found, &page->entries[page->count++]);
    }
    bool good = database_check(database, code);
    sqlite3_finalize(found);
    return good;
}

void page_clear(struct page *page)
{
    arena_free(&page->text);
    page->text = (struct arena){0};
    page->count = 0;
    page->next = 0;
}
