#include "writer.h"

#include <signal.h>
#include <stdlib.h>

static void free_store(struct store *store)
{
    for (size_t kind = 0; kind < RING_KIND_COUNT; kind++) {
        struct intake *intake = &store->intakes[kind];
        if (intake->ring.file != NULL)
            counts_free(&intake->counts);
        ring_close(&intake->ring);
    }
    log_free(&store->log);
    state_free(&store->state);
    buffer_free(&store->answers);
    folder_release(&store->folder);
    pthread_cond_destroy(&store->work);
    pthread_mutex_destroy(&store->state_lock);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static bool fail_with(const struct database *database, struct error *error)
{
    *error = database->error;
    return false;
}

/* Nothing is changed until every file is known to be of a format that we may write. */
static bool open_files(struct store *store, struct error *error)
{
    if (!database_may_be_written(&store->log.database))
        return fail_with(&store->log.database, error);
    if (!database_may_be_written(&store->state.database))
        return fail_with(&store->state.database, error);
    for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++) {
        struct intake *intake = &store->intakes[kind];
        if (!ring_open(&intake->ring, kind, &store->folder, error))
            return false;
        counts_init(&intake->counts, &intake->ring);
    }
    if (!state_open(&store->state))
        return fail_with(&store->state.database, error);
    /* A locked log or a full disk does not stop the start: rows wait in the ring. */
    if (!log_open(&store->log) && store->log.database.fault == FAULT_REFUSED)
        return fail_with(&store->log.database, error);
    for (size_t kind = 0; kind < RING_KIND_COUNT; kind++) {
        struct intake *intake = &store->intakes[kind];
        bool damaged = false;
        intake->pushed = ring_scan(&intake->ring, &damaged);
        drain_init(&intake->drain, &intake->ring, &store->log);
    }
    writer_flush(store);
    return true;
}

static bool start_writer(struct store *store, struct error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    /* A fault that is blocked kills, and ring/guard.c can mend this one. */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&store->thread, NULL, writer_run, store);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 || error_set(error, "cannot start the log's thread: %s", strerror(code));
}

struct store *store_open(const char *folder, struct store_limits limits, store_wake_function *wake,
                         void *context, struct error *error)
{
    struct store *store = memory_zeroed(1, sizeof(*store));
    store->wake = wake;
    store->wake_context = context;
    store->limits = limits;
    retention_init(&store->retention, limits, clock_now());
    store->wake_writer_at = UINT64_MAX;
    store->rows_due = TIME_NEVER;
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->state_lock, NULL);
    pthread_cond_init(&store->work, NULL);
    list_init(&store->commits);
    list_init(&store->finished);
    list_init(&store->notices);
    list_init(&store->notices_taken);
    bool taken = folder_take_for_daemon(&store->folder, folder, error);
    log_init(&store->log, &store->folder);
    state_init(&store->state, &store->folder);
    if (taken && open_files(store, error) && start_writer(store, error))
        return store;
    free_store(store);
    return NULL;
}

static void unlock_and_wake_writer(struct store *store)
{
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->work);
}

static void count_unlogged(struct intake *intake, const char *agent, enum unlogged_reason reason)
{
    intake->lost += reason != UNLOGGED_RATE_LIMIT;
    counts_add(&intake->counts, agent != NULL ? agent : "", reason, clock_now().wall);
}

/* What was pushed and is not in an empty ring's log was destroyed in the file while it waited. */
static void count_vanished(struct store *store)
{
    for (struct intake *intake = store->intakes; intake < store->intakes + RING_KIND_COUNT;
         intake++) {
        for (; ring_used(&intake->ring) == 0 &&
               intake->drain.rows_taken + intake->vanished < intake->pushed;
             intake->vanished++)
            count_unlogged(intake, "*", UNLOGGED_RING_DAMAGED);
    }
}

/* A completion may queue more, so the writer has one more turn for as long as any does. */
void store_close(struct store *store)
{
    if (store == NULL)
        return;
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    unlock_and_wake_writer(store);
    pthread_join(store->thread, NULL);
    while (!list_is_empty(&store->finished)) {
        store_collect(store);
        writer_run(store);
    }
    count_vanished(store);
    free_store(store);
}

void store_set_limits(struct store *store, struct store_limits limits)
{
    pthread_mutex_lock(&store->lock);
    store->limits = limits;
    pthread_mutex_unlock(&store->lock);
}

bool store_restore(struct store *store, store_change_visitor *visit, void *context, bool *lost,
                   struct error *error)
{
    pthread_mutex_lock(&store->state_lock);
    *lost = store->state.lost;
    bool restored = tables_read_changes(&store->state.database, visit, context) ||
                    fail_with(&store->state.database, error);
    pthread_mutex_unlock(&store->state_lock);
    return restored;
}

void store_read_answers(struct store *store, size_t limit, struct buffer *answers)
{
    struct error error;
    if (!answers_read(&store->folder, limit, answers, &error))
        say(SAY_WARNING, "%s; leased names wait for the upstream instead", error.text);
}

void store_save_answers(struct store *store, struct buffer *answers)
{
    pthread_mutex_lock(&store->lock);
    buffer_free(&store->answers);
    store->answers = *answers;
    store->has_answers = true;
    *answers = (struct buffer){0};
    unlock_and_wake_writer(store);
}

static void note_push(struct store *store, struct intake *intake)
{
    intake->pushed++;
    if (ring_used(&intake->ring) >= store->wake_writer_at) {
        pthread_mutex_lock(&store->lock);
        store->wake_writer_at = UINT64_MAX;
        unlock_and_wake_writer(store);
    }
}

void store_append(struct store *store, const struct query_event *event)
{
    struct intake *intake = &store->intakes[RING_QUERIES];
    if (ring_push(&intake->ring, intake->drain.least_id, event))
        note_push(store, intake);
    else
        count_unlogged(intake, event->agent, UNLOGGED_RING_FULL);
}

/* While the log is unwritable nothing slows connections, so the last of their ring is for uploads.
 */
void store_append_connection(struct store *store, const struct connection_event *event)
{
    static const size_t room[CLASS_COUNT] = {
        [CLASS_REFUSED] = CONNECTION_RING_CAPACITY / 2,
        [CLASS_PASSED] = CONNECTION_RING_CAPACITY / 8 * 7,
        [CLASS_UNENDED] = CONNECTION_RING_CAPACITY / 8 * 7,
        [CLASS_UPLOAD] = CONNECTION_RING_CAPACITY,
    };
    struct intake *intake = &store->intakes[RING_CONNECTIONS];
    int64_t sent = event->ended ? (int64_t)SMALLER(event->sent, INT64_MAX) : LOG_ABSENT;
    if (ring_push_connection(&intake->ring, intake->drain.least_id, event,
                             room[connection_class_of(event->verdict, sent)]))
        note_push(store, intake);
    else
        count_unlogged(intake, event->agent, UNLOGGED_RING_FULL);
}

void store_count_unlogged(struct store *store, const char *agent, enum unlogged_reason reason)
{
    count_unlogged(&store->intakes[RING_QUERIES], agent, reason);
}

static bool is_lagging(const struct store *store, enum ring_kind kind)
{
    return ring_used(&store->intakes[kind].ring) >= ring_behind(kind) && !store->failing;
}

/* Looks again after asking to be woken, or the writer could catch up unseen in between. */
static bool is_behind(struct store *store, enum ring_kind kind)
{
    if (!is_lagging(store, kind))
        return false;
    store->intakes[kind].loop_waits = true;
    return is_lagging(store, kind);
}

bool store_is_behind(struct store *store)
{
    return is_behind(store, RING_QUERIES);
}

bool store_is_behind_with_connections(struct store *store)
{
    return is_behind(store, RING_CONNECTIONS);
}

void store_notice(struct store *store, const struct notice *notice)
{
    if (notice->class != NOTICE_ALERT && notice->class != NOTICE_ACTION)
        return;
    pthread_mutex_lock(&store->lock);
    size_t *count = &store->notice_counts[notice_queue(notice)];
    bool fits = *count < (notice->revised ? REVISION_QUEUE_LIMIT : NOTICE_QUEUE_LIMIT);
    if (fits) {
        struct queued_notice *queued = memory_zeroed(1, sizeof(*queued));
        queued->notice = *notice;
        list_append(&store->notices, &queued->link);
        ++*count;
    }
    unlock_and_wake_writer(store);
    if (notice->revised)
        return;
    if (!fits && !store->dropping_notices && say_has_room())
        say(SAY_WARNING, "%d alerts or actions wait for the log; more are not stored",
            NOTICE_QUEUE_LIMIT);
    store->dropping_notices = !fits;
}

void store_commit(struct store *store, struct journal *journal, store_done_function *done,
                  void *context)
{
    struct commit *commit = memory_zeroed(1, sizeof(*commit));
    *commit = (struct commit){
        .journal = *journal, .queued_at = clock_now().steady, .done = done, .context = context};
    *journal = (struct journal){0};
    pthread_mutex_lock(&store->lock);
    list_append(&store->commits, &commit->link);
    unlock_and_wake_writer(store);
}

void store_collect(struct store *store)
{
    struct list finished;
    list_init(&finished);
    pthread_mutex_lock(&store->lock);
    list_move_all(&finished, &store->finished);
    pthread_mutex_unlock(&store->lock);
    LIST_EACH (link, &finished) {
        struct commit *commit = CONTAINER_OF(link, struct commit, link);
        if (commit->done != NULL)
            commit->done(commit->context, commit->failure);
        journal_free(&commit->journal);
        free(commit->failure);
        free(commit);
    }
}

static uint64_t count_waiting(const struct intake *intake)
{
    return ring_used(&intake->ring) > 0
               ? intake->pushed - intake->vanished - intake->drain.rows_taken
               : 0;
}

/* What waits is read first, so that a row that has ceased to wait is among the written. */
void store_status(struct store *store, struct store_status *status)
{
    const struct intake *queries = &store->intakes[RING_QUERIES];
    const struct intake *connections = &store->intakes[RING_CONNECTIONS];
    count_vanished(store);
    *status = (struct store_status){.failing = store->failing, .volume_limit = store->volume_limit};
    status->rows_waiting = count_waiting(queries);
    status->rows_written = queries->drain.rows_written;
    status->rows_lost = queries->lost;
    status->connection_records_waiting = count_waiting(connections);
    status->connection_records_written = connections->drain.rows_written;
    status->connection_records_lost = connections->lost;
    pthread_mutex_lock(&store->lock);
    if (status->failing)
        text_copy(status->failure, sizeof(status->failure), store->failure.text);
    pthread_mutex_unlock(&store->lock);
}
