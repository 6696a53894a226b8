#include "internal.h"

#define RETRY_TIME SECOND
#define CHECKPOINT_TIME MINUTE

enum {
    BACKLOG_LIMIT = 8192
};

struct fact *storage_add(struct engine *engine, const char *kind, const char *agent,
                         const uint8_t *name)
{
    struct fact *fact = journal_add_fact(&engine->storage.pending, kind);
    text_copy(fact->agent, sizeof(fact->agent), agent);
    if (name != NULL)
        name_set(&fact->name, name);
    engine_wake_by(engine, engine->now);
    return fact;
}

bool storage_is_backlogged(const struct engine *engine)
{
    return engine->storage.pending.fact_count >= BACKLOG_LIMIT;
}

void storage_hand_over(struct engine *engine, struct journal *last)
{
    struct journal *pending = &engine->storage.pending;
    for (size_t i = 0; i < pending->fact_count; i++)
        *journal_add_fact(last, "") = pending->facts[i];
    for (size_t i = 0; i < pending->payment_count; i++)
        *journal_add_payment(last) = pending->payments[i];
    pending->payment_count = 0;
    journal_add_fact(last, FACT_CLOCK)->since = engine->now;
}

void storage_advance(struct engine *engine)
{
    struct storage *storage = &engine->storage;
    if (storage->out || storage->pending.fact_count == 0 || engine->stopped)
        return;
    if (engine->now < storage->retry_at) {
        engine_wake_by(engine, storage->retry_at);
        return;
    }
    storage->out = true;
    storage->facts_out = storage->pending.fact_count;
    storage->payments_out = storage->pending.payment_count > 0;
    storage->last_commit = engine->now;
    struct journal journal = {0};
    storage_hand_over(engine, &journal);
    engine->actions.persist(engine->actions.context, &journal);
}

static void forget_stored(struct storage *storage)
{
    struct journal *pending = &storage->pending;
    storage->stored += storage->facts_out;
    pending->fact_count -= storage->facts_out;
    if (pending->fact_count == 0)
        journal_free(pending);
    else
        memmove(pending->facts, pending->facts + storage->facts_out,
                pending->fact_count * sizeof(*pending->facts));
}

void storage_finish(struct engine *engine, const char *failure)
{
    struct storage *storage = &engine->storage;
    storage->out = false;
    if (failure == NULL)
        forget_stored(storage);
    /* Payments also need the log, which may be all that failed: the facts get a try without them.
     */
    storage->failing = failure != NULL && !storage->payments_out;
    storage->retry_at = storage->failing ? engine->now + RETRY_TIME : 0;
    if (storage->failing)
        text_copy(storage->failure, sizeof(storage->failure), failure);
    if (storage->payments_out)
        claims_stored(engine, failure == NULL);
}

void storage_checkpoint(struct engine *engine)
{
    const struct storage *storage = &engine->storage;
    if (storage->pending.fact_count == 0 && engine->now - storage->last_commit >= CHECKPOINT_TIME)
        engine_mark_change(engine);
}

void engine_mark_change(struct engine *engine)
{
    storage_add(engine, FACT_CLOCK, "", NULL)->since = engine->now;
}

uint64_t engine_changes_made(const struct engine *engine)
{
    return engine->storage.stored + engine->storage.pending.fact_count;
}

uint64_t engine_changes_stored(const struct engine *engine)
{
    return engine->storage.stored;
}

const char *engine_storage_failure(const struct engine *engine)
{
    return engine->storage.failing ? engine->storage.failure : NULL;
}
