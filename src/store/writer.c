#include "writer.h"

#include <stdlib.h>
#include <time.h>

#include "receipts.h"

/* Rows wait this long for company, unless this many bytes of them come first. */
#define BATCH_DELAY (50 * MILLISECOND)
#define BATCH_BYTES (RING_CAPACITY / 8)

#define CHORE_INTERVAL SECOND
#define RETRY_DELAY (100 * MILLISECOND)
#define ROW_PATIENCE (100 * MILLISECOND)
/* From when a commit was queued, so that a line of them fails together. */
#define PAYMENT_PATIENCE (400 * MILLISECOND)
/* The most time that pruning may keep a commit waiting. */
#define PRUNE_SLICE (10 * MILLISECOND)

/* Takes note of how a write to the log went. */
static bool note_outcome(struct store *store, bool good)
{
    if (!good) {
        store->retry_due = clock_now().steady + RETRY_DELAY;
        pthread_mutex_lock(&store->lock);
        store->failure = store->log.database.error;
        pthread_mutex_unlock(&store->lock);
    }
    if (atomic_exchange(&store->failing, !good) == !good)
        return good;
    if (good)
        say(SAY_INFO, "the log is being written again");
    else
        say(SAY_WARNING, "cannot write the log: %s", store->log.database.error.text);
    return good;
}

static void forget_notices(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    LIST_EACH (link, &store->notices_in_hand) {
        struct queued_notice *queued = CONTAINER_OF(link, struct queued_notice, link);
        store->notice_counts[notice_queue(&queued->notice)]--;
        free(queued);
    }
    list_init(&store->notices_in_hand);
    pthread_mutex_unlock(&store->lock);
}

static bool write_notices(struct store *store, int64_t patience)
{
    if (list_is_empty(&store->notices_in_hand))
        return true;
    bool good = log_begin(&store->log, patience);
    LIST_EACH (link, &store->notices_in_hand) {
        const struct notice *notice = &CONTAINER_OF(link, struct queued_notice, link)->notice;
        good = good && log_insert_notice(&store->log, notice);
    }
    if (!log_end(&store->log, good))
        return false;
    forget_notices(store);
    return true;
}

static bool write_receipts(struct store *store, int64_t patience)
{
    return receipts_log(&store->facts.unlogged, &store->log, patience);
}

static char *commit_facts(struct store *store, const struct journal *journal)
{
    char *failure = NULL;
    pthread_mutex_lock(&store->facts_lock);
    if (facts_commit(&store->facts, journal))
        facts_forget_loss(&store->facts);
    else
        failure = memory_text(store->facts.database.error.text);
    pthread_mutex_unlock(&store->facts_lock);
    return failure;
}

/* The log's lock comes first, so that no lease is stored while its record cannot be. */
static char *commit_with_payments(struct store *store, const struct commit *commit)
{
    struct log *log = &store->log;
    int64_t patience = commit->queued_at + PAYMENT_PATIENCE - clock_now().steady;
    bool good = write_receipts(store, patience) && log_begin(log, patience) &&
                log_insert_payments(log, &commit->journal);
    char *failure = good ? commit_facts(store, &commit->journal) : NULL;
    if (log_end(log, good && failure == NULL) || failure != NULL)
        return failure;
    note_outcome(store, false);
    return memory_text(log->database.error.text);
}

static void run_commits(struct store *store, struct list *commits)
{
    LIST_EACH (link, commits) {
        struct commit *commit = CONTAINER_OF(link, struct commit, link);
        commit->failure = commit->journal.payment_count > 0 ? commit_with_payments(store, commit)
                                                            : commit_facts(store, &commit->journal);
        list_remove(link);
        pthread_mutex_lock(&store->lock);
        list_append(&store->finished, link);
        pthread_mutex_unlock(&store->lock);
        store->wake(store->wake_context);
    }
}

/* `*more` tells that time ran out first. */
static bool prune(struct store *store, bool *more)
{
    struct moment now = clock_now();
    int64_t deadline = now.steady + PRUNE_SLICE;
    do {
        if (!retention_prune(&store->retention, &store->log, now, ROW_PATIENCE, more))
            return false;
        now = clock_now();
    } while (*more && now.steady < deadline);
    return true;
}

static bool write_rows(struct store *store)
{
    if (ring_used(&store->ring) == 0)
        return true;
    return retention_has_room(&store->retention, &store->log, ROW_PATIENCE) &&
           drain_rows(&store->drain, retention_batch_size(&store->retention), ROW_PATIENCE);
}

static bool write_counts(struct store *store)
{
    return drain_counts(&store->drain, &store->tally, ROW_PATIENCE);
}

/* A failure ends with a write that works, even if there is nothing left to write. */
static bool probe(struct store *store)
{
    return !store->failing || log_end(&store->log, log_begin(&store->log, ROW_PATIENCE));
}

/* Pruning goes first, and rows wait until it is done: that is what bounds the file. */
static void write_log(struct store *store, int64_t now)
{
    bool chores = now >= store->chores_due;
    bool pruning = false;
    bool good = probe(store) && write_receipts(store, ROW_PATIENCE) &&
                write_notices(store, ROW_PATIENCE) && prune(store, &pruning) &&
                (pruning || write_rows(store)) && (!chores || write_counts(store));
    note_outcome(store, good);
    if (chores && good)
        store->chores_due = now + CHORE_INTERVAL;
    /* What is left was either too much for one batch, or came while that was written. */
    bool backlog = ring_used(&store->ring) >= retention_batch_size(&store->retention);
    store->rows_due = !good || pruning || backlog ? now : TIME_NEVER;
    if (chores) {
        pthread_mutex_lock(&store->facts_lock);
        facts_settle(&store->facts);
        pthread_mutex_unlock(&store->facts_lock);
    }
}

static int64_t log_due(struct store *store, int64_t now)
{
    uint64_t used = ring_used(&store->ring);
    if (used >= BATCH_BYTES || !list_is_empty(&store->notices_in_hand))
        store->rows_due = SMALLER(store->rows_due, now);
    else if (used > 0)
        store->rows_due = SMALLER(store->rows_due, now + BATCH_DELAY);
    return LARGER(SMALLER(store->rows_due, store->chores_due), store->retry_due);
}

/* With the lock held. The loop wakes us for the first row and for a full batch, not for each. */
static void sleep_until(struct store *store, int64_t due)
{
    uint64_t rouse_at = store->rows_due == TIME_NEVER ? 1 : BATCH_BYTES;
    store->rouse_at = store->failing ? UINT64_MAX : rouse_at;
    struct timespec until = {.tv_sec = due / SECOND, .tv_nsec = due % SECOND * 1000};
    if (ring_used(&store->ring) < store->rouse_at)
        pthread_cond_clockwait(&store->work, &store->lock, CLOCK_MONOTONIC, &until);
    store->rouse_at = UINT64_MAX;
}

/* Waits for something to do. False when the store is closing. */
static bool take_work(struct store *store, struct list *commits)
{
    pthread_mutex_lock(&store->lock);
    for (;;) {
        list_move_all(&store->notices_in_hand, &store->notices);
        int64_t now = clock_now().steady;
        int64_t due = log_due(store, now);
        if (store->stopping || due <= now || !list_is_empty(&store->commits))
            break;
        sleep_until(store, due);
    }
    list_move_all(commits, &store->commits);
    store->retention.limits = store->limits;
    bool running = !store->stopping;
    pthread_mutex_unlock(&store->lock);
    return running;
}

void writer_flush(struct store *store)
{
    bool good = write_receipts(store, ROW_PATIENCE) && write_notices(store, ROW_PATIENCE);
    while (good && ring_used(&store->ring) > 0) {
        bool pruning = false;
        good = prune(store, &pruning) && write_rows(store);
    }
    for (size_t bank = 0; good && bank < RING_BANK_COUNT; bank++)
        good = write_counts(store);
    note_outcome(store, good);
}

void *writer_run(void *argument)
{
    struct store *store = argument;
    for (bool running = true; running;) {
        struct list commits;
        list_init(&commits);
        running = take_work(store, &commits);
        /* So that an action is in the trail when its command returns, if the log is free. */
        if (!list_is_empty(&commits))
            write_notices(store, 0);
        run_commits(store, &commits);
        int64_t now = clock_now().steady;
        if (running && log_due(store, now) <= now)
            write_log(store, now);
        bool caught_up = store->failing || ring_used(&store->ring) <= RING_CAUGHT_UP;
        if (caught_up && atomic_exchange(&store->loop_waits, false))
            store->wake(store->wake_context);
    }
    writer_flush(store);
    if (!list_is_empty(&store->notices_in_hand))
        say(SAY_ERROR, "%zu alerts and %zu actions could not be stored",
            store->notice_counts[NOTICE_ALERT], store->notice_counts[NOTICE_ACTION]);
    forget_notices(store);
    return NULL;
}
