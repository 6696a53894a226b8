/* A short run of a table's rows, copied out so that no statement stays open. */
#pragma once

#include "dnsmoat/store/reader.h"
#include "schema.h"

enum {
    PAGE_ROWS = 512,
    PAGE_OF_QUERIES = LOG_QUERIES,
};

/* A zeroed page is empty and ready. */
struct page {
    union {
        struct log_row rows[PAGE_ROWS];
        struct log_entry entries[PAGE_ROWS];
    };
    size_t count;
    size_t next;
    struct arena text;
    bool brief; /* of queries: see log_reader_omit_details */
};

/*
 * Loads the first rows with an id above `after` and not above `through`. `table` is an enum
 * log_table or PAGE_OF_QUERIES. After a failure the page has the rows that came before it.
 */
bool page_load(struct page *page, struct database *database, size_t table, int64_t after,
               int64_t through);
void page_clear(struct page *page);
