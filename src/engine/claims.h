/*
 * Paying for leases. A claim is one agent's wish for one lease. On a tick the queued claims are
 * paid as a batch and the batch is synced to disk; on a later tick its new leases leave, all
 * together.
 *
 * The tick of departure is not known when the batch is paid, so it pays for the latest that it may
 * take. A longer gap never costs less, so the price covers whichever it does take. A batch that is
 * not on disk by then is undone, and nothing leaves. There is one batch at a time.
 */
#pragma once

#include "decide.h"

struct claims {
    struct table table;
    struct list queue;
    struct list batch;
    int64_t pay_at; /* or TIME_NEVER */
    int64_t depart_at;
    int64_t latest_tick; /* that the batch has paid for */
    uint64_t batch_number;
    size_t choices; /* what a lease shows besides its labels and its tick */
};

struct engine;

void claims_init(struct claims *claims);
void claims_free(struct claims *claims);

/* What the decision's lease would cost if it began a batch now. */
struct quote claims_quote(const struct engine *engine, const struct inquiry *inquiry,
                          const struct decision *decision);

bool claims_pending(const struct engine *engine, const char *agent, const struct subject *subject);

/* Finds or queues the claim for a decision that needs a lease. Returns its list of waiters. */
struct list *claims_join(struct engine *engine, const struct inquiry *inquiry,
                         const struct decision *decision);

/*
 * Drops the unpaid claims of an agent, or of EVERY_AGENT, and wakes their queries, when the grounds
 * for them have changed. Those of others keep their order, which the upstream will see.
 */
void claims_reconsider(struct engine *engine, const char *agent);

void claims_set_policy(struct engine *engine);

/* Undoes a batch that has not left, when the engine stops. */
void claims_abandon(struct engine *engine);

void claims_advance(struct engine *engine);
void claims_stored(struct engine *engine, bool stored);
