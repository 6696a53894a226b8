#include "retention.h"

#include <sys/statvfs.h>

#include "dnsmoat/base/units.h"

#define LEAST_LIMIT MIB
/* Left free for the state, or less on a volume that is small or nearly full. */
#define VOLUME_RESERVE (64 * MIB)
/* A log that cannot even have this is not what fills its volume, and pruning would not help. */
#define LEAST_ROOM (4 * MIB)
/* A wall clock that jumps ahead would expire the whole log, so it must stay there this long. */
#define CLOCK_PROBATION HOUR
#define CLOCK_TOLERANCE MINUTE

enum {
    PARTS = 32,          /* the limit is shared out in these */
    DATABASE_PARTS = 26, /* for all tables; the rest is for the write-ahead file and for slack */
    WAL_PARTS = 4,
    CONNECTION_PARTS = 8, /* of the database's; each smaller table has one */
};

/* What one round of pruning is to do. */
struct plan {
    bool too_big[LOG_ALL_TABLE_COUNT];
    bool too_old[LOG_ALL_TABLE_COUNT];
    enum connection_class heaviest;
    int64_t cutoff;
    int64_t latest_time; /* what is dated after this had a wrong clock */
    int64_t spare_pages;
    bool any;
};

void retention_init(struct retention *retention, struct store_limits limits, struct moment now)
{
    *retention = (struct retention){
        .limits = limits, .clock_offset = now.wall - now.steady, .agreed_at = now.steady};
}

static int64_t configured_limit(const struct retention *retention)
{
    return (int64_t)SMALLER(LARGER(retention->limits.log_limit, LEAST_LIMIT), INT64_MAX / 2);
}

static bool lacks_room(const struct retention *retention)
{
    return retention->room > 0 && retention->room < configured_limit(retention);
}

static int64_t limit_of(const struct retention *retention)
{
    return lacks_room(retention) ? retention->room : configured_limit(retention);
}

uint64_t retention_volume_limit(const struct retention *retention)
{
    return retention->is_cramped && lacks_room(retention) ? (uint64_t)retention->room : 0;
}

/*
 * On a full disk even a DELETE fails, so the log must stop growing before that. It hardly gives
 * space back, though: or whoever can fill the volume could squeeze the evidence out of it.
 */
static void measure_room(struct retention *retention, const char *path, int64_t size, int64_t wal)
{
    struct statvfs volume;
    if (statvfs(path, &volume) != 0 || volume.f_blocks == 0)
        return;
    double unit = (double)volume.f_frsize;
    double whole = (double)volume.f_blocks * unit;
    double reach = (double)(size + wal) + (double)volume.f_bavail * unit;
    double room = reach - SMALLER(SMALLER(whole / 16, reach / 4), (double)VOLUME_RESERVE);
    retention->peak_size = LARGER(retention->peak_size, size);
    double as_it_is = (double)retention->peak_size * (PARTS - 2) / DATABASE_PARTS;
    room = LARGER(LARGER(room, as_it_is), (double)LEAST_ROOM);
    retention->room = (int64_t)SMALLER(LARGER(room / MIB, 1), (double)INT32_MAX) * (int64_t)MIB;
    retention->is_cramped = retention->is_cramped && retention->room < 2 * size;
}

static int64_t part_of(const struct retention *retention)
{
    return limit_of(retention) / PARTS;
}

uint64_t retention_batch_size(const struct retention *retention)
{
    return SMALLER((uint64_t)part_of(retention) / 2, MIB);
}

bool retention_has_room(struct retention *retention, struct log *log, int64_t timeout)
{
    struct database *database = &log->database;
    if (!log_open(log))
        return false;
    int64_t size = file_size(database->path, "");
    int64_t wal = file_size(database->path, "-wal");
    measure_room(retention, database->path, size, wal);
    int64_t checkpoint = SMALLER(part_of(retention), (int64_t)(4 * MIB));
    if (log->applied_limit != limit_of(retention) &&
        !database_run(database,
                      "PRAGMA wal_autocheckpoint = %lld; PRAGMA journal_size_limit = %lld",
                      checkpoint / DATABASE_PAGE_SIZE, 2 * checkpoint))
        return false;
    log->applied_limit = limit_of(retention);
    if (wal <= WAL_PARTS * part_of(retention) || wal + size <= (PARTS - 2) * part_of(retention))
        return true;
    database_set_timeout(database, timeout);
    int code =
        sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    if (code != SQLITE_BUSY)
        return database_check(database, code);
    database->fault = FAULT_TRANSIENT;
    return error_set(&database->error,
                     "%s is at log-limit, and another program's open transaction keeps it there",
                     database->path);
}

static int64_t believed_time(struct retention *retention, struct moment now)
{
    int64_t offset = now.wall - now.steady;
    if (offset <= retention->clock_offset + CLOCK_TOLERANCE ||
        now.steady - retention->agreed_at >= CLOCK_PROBATION) {
        retention->clock_offset = offset;
        retention->agreed_at = now.steady;
    }
    return now.steady + retention->clock_offset;
}

/* Rows are in the order of time but for a clock that was wrong, so the first sane one tells. */
static bool plan_age(struct retention *retention, struct database *database, size_t table,
                     struct plan *plan)
{
    if (table == LOG_CONNECTIONS)
        return log_connections_any_expired(database, plan->cutoff, &plan->too_old[table]);
    int64_t *from = &retention->dated_from[table];
    int64_t first = 0;
    int64_t old = 0;
    if (!database_number(database, &first,
                         "SELECT id FROM %s WHERE id >= %lld AND time <= %lld ORDER BY id LIMIT 1",
                         schema_table_name(table), *from, plan->latest_time))
        return false;
    if (first == 0)
        return database_number(database, from, "SELECT max(id) FROM %s", schema_table_name(table));
    *from = first;
    bool good = database_number(database, &old, "SELECT time < %lld FROM %s WHERE id = %lld",
                                plan->cutoff, schema_table_name(table), first);
    plan->too_old[table] = old != 0;
    return good;
}

static bool plan_size(struct retention *retention, struct database *database, struct plan *plan)
{
    int64_t pages = 0;
    int64_t free_pages = 0;
    struct connection_usage connections = {0};
    bool good = log_connections_usage(database, &connections) &&
                database_number(database, &pages, "PRAGMA page_count") &&
                database_number(database, &free_pages, "PRAGMA freelist_count");
    int64_t most = DATABASE_PARTS * part_of(retention) / DATABASE_PAGE_SIZE;
    bool is_full = pages - free_pages > most;
    retention->is_cramped = retention->is_cramped || (is_full && lacks_room(retention));
    /* The shares of a small volume count only when it is full. */
    int64_t part = (is_full ? limit_of(retention) : configured_limit(retention)) / PARTS;
    bool others_too_big = false;
    for (size_t table = 0; good && table < LOG_ALL_TABLE_COUNT; table++) {
        if (table == LOG_QUERIES || table == LOG_CONNECTIONS)
            continue;
        int64_t bytes = 0;
        good = database_number(database, &bytes, "SELECT bytes FROM usage WHERE name = %Q",
                               schema_table_name(table));
        plan->too_big[table] = bytes > part;
        others_too_big |= bytes > 2 * part;
    }
    int64_t excess = LARGER(connections.bytes - CONNECTION_PARTS * part, 0);
    plan->too_big[LOG_CONNECTIONS] = excess > 0;
    plan->heaviest = connections.heaviest;
    /* After the limit is lowered, the queries must not pay for what the others have yet to give. */
    plan->too_big[LOG_QUERIES] =
        pages - free_pages - excess / DATABASE_PAGE_SIZE > most && !others_too_big;
    /* Free pages are about to be filled again, unless there are very many. */
    if (pages > most + most / DATABASE_PARTS || free_pages > LARGER(pages / 4, 16))
        plan->spare_pages = free_pages;
    return good;
}

static bool make_plan(struct retention *retention, struct database *database, struct moment now,
                      struct plan *plan)
{
    if (now.steady >= retention->rescan_at) {
        memset(retention->dated_from, 0, sizeof(retention->dated_from));
        retention->rescan_at = now.steady + HOUR;
    }
    plan->cutoff = believed_time(retention, now) - retention->limits.log_keep;
    plan->latest_time = now.wall + CLOCK_TOLERANCE;
    bool good = plan_size(retention, database, plan);
    plan->any = plan->spare_pages > 0;
    for (size_t table = 0; good && table < LOG_ALL_TABLE_COUNT; table++) {
        good = plan_age(retention, database, table, plan);
        plan->any |= plan->too_big[table] || plan->too_old[table];
    }
    return good;
}

static bool prune_connections(const struct retention *retention, struct database *database,
                              const struct plan *plan)
{
    bool too_old = plan->too_old[LOG_CONNECTIONS];
    if (!too_old && !plan->too_big[LOG_CONNECTIONS])
        return true;
    int64_t count = SMALLER(part_of(retention) / 2048, 1024);
    int64_t pages = 0;
    return log_connections_begin_change(database, &pages) &&
           (too_old ? log_connections_expire(database, plan->cutoff, count)
                    : log_connections_evict(database, plan->heaviest, plan->latest_time, count)) &&
           log_connections_end_change(database, pages);
}

static bool prune_table(const struct retention *retention, struct database *database, size_t table,
                        const struct plan *plan)
{
    if (table == LOG_CONNECTIONS)
        return prune_connections(retention, database, plan);
    const char *name = schema_table_name(table);
    /* A step is small beside what the table may keep, even if its rows are large. */
    int64_t rows = SMALLER(part_of(retention) / (table == LOG_QUERIES ? 256 : 4096), 16384);
    if (plan->too_big[table])
        return database_run(database, "DELETE FROM %s WHERE id < (SELECT min(id) FROM %s) + %lld",
                            name, name, rows);
    int64_t from = retention->dated_from[table];
    return !plan->too_old[table] ||
           database_run(database, "DELETE FROM %s WHERE id >= %lld AND id < %lld AND time < %lld",
                        name, from, from + rows, plan->cutoff);
}

static bool carry_out(const struct retention *retention, struct database *database,
                      const struct plan *plan, bool *progress)
{
    int before = sqlite3_total_changes(database->handle);
    int64_t pages =
        SMALLER(plan->spare_pages, SMALLER(part_of(retention) / DATABASE_PAGE_SIZE, 256));
    int64_t free_before = 0;
    int64_t free_after = 0;
    bool good = pages == 0 || (database_number(database, &free_before, "PRAGMA freelist_count") &&
                               database_run(database, "PRAGMA incremental_vacuum(%lld)", pages) &&
                               database_number(database, &free_after, "PRAGMA freelist_count"));
    for (size_t table = 0; good && table < LOG_ALL_TABLE_COUNT; table++)
        good = prune_table(retention, database, table, plan);
    *progress = free_after < free_before || sqlite3_total_changes(database->handle) != before;
    return good;
}

bool retention_prune(struct retention *retention, struct log *log, struct moment now,
                     int64_t timeout, bool *more)
{
    struct database *database = &log->database;
    struct plan plan = {0};
    *more = false;
    if (!retention_has_room(retention, log, timeout) || !log_migrate(log, timeout) ||
        !make_plan(retention, database, now, &plan))
        return log_end(log, false);
    if (!plan.any)
        return true;
    if (!log_end(log, log_begin(log, timeout) && carry_out(retention, database, &plan, more)))
        return false;
    /* The main file shrinks only at a checkpoint. */
    if (plan.spare_pages > 0)
        sqlite3_wal_checkpoint(database->handle, NULL);
    return true;
}
