#include "drain.h"

/* One transaction's progress. */
struct batch {
    struct ring_cursor cursor;
    uint64_t stop;
    int64_t last_id; /* in the log */
    uint64_t taken;
    uint64_t written;
};

void drain_init(struct drain *drain, struct ring *ring, struct log *log)
{
    drain->ring = ring;
    drain->log = log;
    drain->doubtful_id = (int64_t)word_get(&ring->file->next_id) - 1;
    int64_t last_id = 0;
    if (log->database.handle != NULL && schema_last_id(&log->database, QUERY_TABLE, &last_id))
        drain->least_id = last_id + 1;
}

/*
 * False for a row that the log has. A new row whose id is taken, because something else wrote to
 * the log or it could not be read at the start, gets the next one instead.
 */
static bool admit(struct drain *drain, struct batch *batch, struct log_row *row)
{
    if (row->id <= batch->last_id) {
        if (row->id <= drain->doubtful_id)
            return false;
        int64_t waiting = (int64_t)word_get(&drain->ring->file->next_id) - row->id;
        row->id = batch->last_id + 1;
        drain->least_id = row->id + waiting;
    }
    batch->last_id = row->id;
    return true;
}

static size_t gather(struct drain *drain, struct batch *batch)
{
    size_t count = 0;
    while (count < LOG_INSERT_ROWS && batch->cursor.position < batch->stop &&
           ring_next(drain->ring, &batch->cursor, &drain->storage[count], &drain->rows[count])) {
        batch->taken++;
        count += admit(drain, batch, &drain->rows[count]);
    }
    batch->written += count;
    return count;
}

bool drain_rows(struct drain *drain, uint64_t most, int64_t patience)
{
    struct log *log = drain->log;
    struct batch batch = {.cursor = ring_begin(drain->ring)};
    batch.stop = SMALLER(batch.cursor.end, batch.cursor.position + most);
    bool good =
        log_begin(log, patience) && schema_last_id(&log->database, QUERY_TABLE, &batch.last_id);
    while (good && batch.cursor.position < batch.stop)
        good = log_insert_rows(log, drain->rows, gather(drain, &batch));
    if (!log_end(log, good))
        return false;
    drain->rows_taken += batch.taken;
    drain->rows_written += batch.written;
    ring_release(drain->ring, &batch.cursor);
    return true;
}

static bool insert_bank(struct drain *drain, size_t bank)
{
    struct database *database = &drain->log->database;
    int64_t token = tally_token(drain->ring, bank);
    int64_t stored = 0;
    bool good = schema_bank_token(database, bank, &stored);
    if (!good || stored == token)
        return good;
    struct log_entry count;
    for (size_t slot = 0; good && tally_next(drain->ring, bank, &slot, &count);)
        good = log_insert_count(drain->log, &count);
    return good && schema_set_bank_token(database, bank, token);
}

bool drain_counts(struct drain *drain, struct tally *tally, int64_t patience)
{
    size_t bank = 0;
    if (!tally_seal(tally, &bank))
        return true;
    if (!log_end(drain->log, log_begin(drain->log, patience) && insert_bank(drain, bank)))
        return false;
    tally_clear(tally, bank);
    return true;
}
