/* dnsmoat's own log, as a state folder or a database. */
#include "source.h"

#include <stdlib.h>

#include "dnsmoat/store/reader.h"

struct own_log {
    struct source source;
    struct log_reader *reader;
};

static struct log_reader *reader_of(const struct source *source)
{
    return ((const struct own_log *)source)->reader;
}

static struct source *open_log(const char *path, struct error *error)
{
    struct own_log log = {{&own_log_source}, log_reader_open(path, error)};
    return log.reader != NULL ? memory_copy(&log, sizeof(log)) : NULL;
}

static void close_log(struct source *source)
{
    log_reader_close(reader_of(source));
    free(source);
}

static const struct log_row *next_row(struct source *source)
{
    return log_reader_next(reader_of(source));
}

static const char *failure(const struct source *source)
{
    return log_reader_failure(reader_of(source));
}

static const struct log_entry *next_entry(struct source *source, enum log_table table)
{
    return log_reader_next_entry(reader_of(source), table);
}

/* Counts backwards in stretches that double, so the time depends on how far back it must go. */
static uint64_t seek_near_end(struct source *source, const struct filter *filter, uint64_t wanted)
{
    struct log_reader *reader = reader_of(source);
    int64_t start = log_reader_last_id(reader);
    uint64_t found = 0;
    for (uint64_t stretch = 64; found < wanted && start > 0; stretch *= 2) {
        int64_t end = start;
        start -= (int64_t)SMALLER(stretch, (uint64_t)start);
        log_reader_seek(reader, start);
        const struct log_row *row = NULL;
        while ((row = log_reader_next(reader)) != NULL && row->id <= end)
            found += filter_passes_row(filter, row);
    }
    log_reader_seek(reader, start);
    return found;
}

static void refresh(struct source *source)
{
    log_reader_refresh(reader_of(source));
}

const struct source_kind own_log_source = {
    .open = open_log,
    .close = close_log,
    .next_row = next_row,
    .failure = failure,
    .next_entry = next_entry,
    .seek_near_end = seek_near_end,
    .refresh = refresh,
};
