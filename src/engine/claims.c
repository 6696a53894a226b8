#include "dnsmoat/score/price.h"

#include "internal.h"

enum {
    /* How long a batch has to reach the disk. */
    SYNC_TICKS = 100,
    BATCH_LIMIT = 256,
    /* Places kept from an agent with first fetches under way, which its own server may stall. */
    OPENING_RESERVE = 2 * RULE_TYPE_LIMIT,
};

/* It holds copies, since the policy may be replaced while a batch is out. */
struct claim {
    struct span key; /* the agent's name, then the subject */
    struct list link;
    struct list waiters;
    struct subject subject; /* points at the next three */
    char upstream[UPSTREAM_NAME_SIZE];
    struct type_set types;
    struct name name;
    size_t label_size;
    char rule[RULE_TEXT_SIZE];
    int64_t lease_time;
    /* What undoing its payment takes. */
    bool opens;
    uint32_t total_price;
    struct bucket own_before;
    struct bucket total_before;
};

void claims_init(struct claims *claims)
{
    keyed_init(&claims->table);
    list_init(&claims->queue);
    list_init(&claims->batch);
    claims->pay_at = TIME_NEVER;
    claims->depart_at = TIME_NEVER;
}

void claims_free(struct claims *claims)
{
    keyed_free(&claims->table);
}

static int64_t next_tick(const struct engine *engine)
{
    return engine->now / TICK + 1;
}

/* Payments in one batch take effect on one tick, so after an account's first the gap is none. */
static uint64_t gap_of(const struct engine *engine, const struct account *account, bool in_batch)
{
    if (in_batch && account != NULL && account->batch_number == engine->claims.batch_number)
        return 0;
    int64_t last = account != NULL ? account->last_tick : engine->leases.start_tick;
    return (uint64_t)(next_tick(engine) + SYNC_TICKS - last);
}

static struct quote quote_for(const struct engine *engine, const struct inquiry *inquiry,
                              const struct subject *subject, size_t label_size, bool in_batch)
{
    const struct policy *policy = engine->policy;
    const struct account *account = leases_find_account(engine, inquiry->agent->name);
    const struct account *total = &engine->leases.total;
    uint64_t budget = inquiry->profile->budget_bits;
    bool opens = leases_find(engine, subject) == NULL;
    struct quote quote = {.price = price_of_lease(engine->claims.choices, subject->name, label_size,
                                                  gap_of(engine, account, in_batch))};
    if (opens)
        quote.total_price = price_of_lease(engine->claims.choices, subject->name, label_size,
                                           gap_of(engine, total, in_batch));
    if (leases_spent(engine, account, budget) + quote.price > budget)
        quote.shortage = SHORTAGE_AGENT;
    else if (opens && leases_spent(engine, total, policy->total_budget_bits) + quote.total_price >
                          policy->total_budget_bits)
        quote.shortage = SHORTAGE_TOTAL;
    else if (leases_are_full(engine, inquiry->agent, opens))
        quote.shortage = SHORTAGE_ROOM;
    return quote;
}

static size_t label_size_of(const struct decision *decision)
{
    return name_size(decision->target) - name_size(decision->match.rule->name);
}

struct quote claims_quote(const struct engine *engine, const struct inquiry *inquiry,
                          const struct decision *decision)
{
    return quote_for(engine, inquiry, &decision->subject, label_size_of(decision), false);
}

static struct claim *find_claim(const struct engine *engine, const char *agent,
                                const struct subject *subject, struct key *key)
{
    key->size = 0;
    key_add_text(key, agent);
    subject_add_to_key(subject, key);
    return table_find(&engine->claims.table, key->bytes, key->size);
}

bool claims_pending(const struct engine *engine, const char *agent, const struct subject *subject)
{
    struct key key;
    return engine->claims.table.count > 0 && find_claim(engine, agent, subject, &key) != NULL;
}

static void plan_payment(struct engine *engine)
{
    struct claims *claims = &engine->claims;
    if (claims->pay_at == TIME_NEVER && !list_is_empty(&claims->queue))
        claims->pay_at = next_tick(engine) * TICK;
    /* One that is overdue waits for the journal that is out, whose end wakes the engine. */
    if (claims->pay_at > engine->now || !engine->storage.out)
        engine_wake_by(engine, claims->pay_at);
}

struct list *claims_join(struct engine *engine, const struct inquiry *inquiry,
                         const struct decision *decision)
{
    struct key key;
    struct claim *claim = find_claim(engine, inquiry->agent->name, &decision->subject, &key);
    if (claim != NULL)
        return &claim->waiters;
    claim = keyed_create(&engine->claims.table, sizeof(*claim), key.bytes, key.size);
    text_copy(claim->upstream, sizeof(claim->upstream), decision->subject.upstream);
    claim->types = *decision->subject.types;
    name_set(&claim->name, decision->target);
    claim->subject =
        (struct subject){ROUTE_LEASED, claim->upstream, &claim->types, claim->name.wire};
    claim->label_size = label_size_of(decision);
    rule_format(decision->match.rule, claim->rule);
    list_init(&claim->waiters);
    list_append(&engine->claims.queue, &claim->link);
    plan_payment(engine);
    return &claim->waiters;
}

/* With VERDICT_ALLOWED its queries are simply decided again. */
static void close_claim(struct engine *engine, struct claim *claim, enum verdict fate)
{
    LIST_EACH (link, &claim->waiters)
        waiter_inquiry(link)->lease_fate = fate;
    list_move_all(&engine->waiters.woken, &claim->waiters);
    list_remove(&claim->link);
    keyed_destroy(&engine->claims.table, claim);
}

static void fail_queue(struct engine *engine)
{
    LIST_EACH (link, &engine->claims.queue)
        close_claim(engine, CONTAINER_OF(link, struct claim, link), VERDICT_FAILED);
    engine_wake_by(engine, engine->now);
}

void claims_reconsider(struct engine *engine, const char *agent)
{
    bool all = strcmp(agent, EVERY_AGENT) == 0;
    LIST_EACH (link, &engine->claims.queue) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (all || strcmp(claim->key.data, agent) == 0)
            close_claim(engine, claim, VERDICT_ALLOWED);
    }
    engine_wake_by(engine, engine->now);
}

static void record_payment(struct engine *engine, const struct claim *claim, uint32_t bits,
                           const struct entry *lease)
{
    struct payment *payment = journal_add_payment(&engine->storage.pending);
    payment->time = engine->wall;
    text_copy(payment->agent, sizeof(payment->agent), claim->key.data);
    payment->name = claim->name;
    text_copy(payment->rule, sizeof(payment->rule), claim->rule);
    text_copy(payment->upstream, sizeof(payment->upstream), claim->upstream);
    payment->bits = bits;
    payment->opened = claim->opens;
    payment->until = engine->wall + (lease->until - engine->now);
}

static void charge(struct engine *engine, struct account *account, uint64_t size, uint32_t bits)
{
    leases_charge(engine, account, size, bits);
    account->batch_number = engine->claims.batch_number;
}

static void pay(struct engine *engine, struct claim *claim, struct inquiry *inquiry,
                struct quote quote)
{
    struct account *account = leases_open_account(engine, inquiry->agent->name);
    struct account *total = &engine->leases.total;
    struct entry *lease = leases_find(engine, &claim->subject);
    claim->opens = lease == NULL;
    claim->own_before = account->bucket;
    claim->total_before = total->bucket;
    claim->total_price = quote.total_price;
    charge(engine, account, inquiry->profile->budget_bits, quote.price);
    if (claim->opens) {
        charge(engine, total, engine->policy->total_budget_bits, quote.total_price);
        account->opening_in_batch = engine->claims.batch_number;
        claim->lease_time = inquiry->profile->lease_time;
        lease = leases_add(engine, &claim->subject,
                           engine->claims.latest_tick * TICK + claim->lease_time);
    }
    leases_add_hold(engine, account, lease);
    record_payment(engine, claim, quote.price, lease);
    inquiry->bits += quote.price;
    list_remove(&claim->link);
    list_append(&engine->claims.batch, &claim->link);
    watch_payment(engine, inquiry);
}

static void mark_opener(void *context, const struct entry *lease)
{
    struct engine *engine = context;
    struct account *account = leases_first_holder(engine, lease);
    if (account != NULL)
        account->opening_in_batch = engine->claims.batch_number;
}

static bool has_opening_room(const struct engine *engine, const struct claim *claim, size_t room)
{
    const struct account *account = leases_find_account(engine, claim->key.data);
    bool is_opening = account != NULL && account->opening_in_batch == engine->claims.batch_number;
    size_t reserve = is_opening ? OPENING_RESERVE : 0;
    return claim->types.count + reserve <= room;
}

static void pay_batch(struct engine *engine)
{
    struct claims *claims = &engine->claims;
    size_t room = mirror_opening_room(&engine->mirror);
    size_t paid = 0;
    claims->batch_number++;
    claims->latest_tick = next_tick(engine) + SYNC_TICKS;
    mirror_visit_opening(&engine->mirror, mark_opener, engine);
    LIST_EACH (link, &claims->queue) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (list_is_empty(&claim->waiters)) {
            close_claim(engine, claim, VERDICT_ALLOWED);
            continue;
        }
        struct inquiry *inquiry = waiter_inquiry(claim->waiters.next);
        struct quote quote = quote_for(engine, inquiry, &claim->subject, claim->label_size, true);
        size_t fetches = quote.total_price > 0 ? claim->types.count : 0;
        if (quote.shortage != SHORTAGE_NONE) {
            watch_refusal(engine, inquiry, claim->name.wire, VERDICT_OVER_BUDGET, quote);
            close_claim(engine, claim, VERDICT_OVER_BUDGET);
        } else if (paid < BATCH_LIMIT && (fetches == 0 || has_opening_room(engine, claim, room))) {
            pay(engine, claim, inquiry, quote);
            room -= fetches;
            paid++;
        }
    }
}

/* Last first, so that each bucket ends up as it was before the batch. */
static void undo_batch(struct engine *engine)
{
    struct list *batch = &engine->claims.batch;
    while (!list_is_empty(batch)) {
        struct claim *claim = CONTAINER_OF(batch->previous, struct claim, link);
        struct entry *lease = mirror_find(&engine->mirror, &claim->subject);
        leases_drop_hold(engine, claim->key.data, lease);
        if (claim->opens && lease != NULL)
            leases_end(engine, lease);
        leases_set_bucket(engine, leases_open_account(engine, claim->key.data), claim->own_before);
        leases_set_bucket(engine, &engine->leases.total, claim->total_before);
        LIST_EACH (link, &claim->waiters)
            waiter_inquiry(link)->bits = 0;
        close_claim(engine, claim, VERDICT_FAILED);
    }
}

/* A lease that an operator ended meanwhile stays paid for, and does not leave. */
static void depart(struct engine *engine, struct claim *claim, int64_t tick)
{
    struct entry *lease = mirror_find(&engine->mirror, &claim->subject);
    leases_open_account(engine, claim->key.data)->last_tick = tick;
    leases_confirm_hold(engine, claim->key.data, lease);
    if (claim->opens) {
        engine->leases.total.last_tick = tick;
        engine->totals.bits_paid += claim->total_price;
    }
    if (claim->opens && lease != NULL) {
        /* Its end can be seen too, so it follows from this tick and not from when it was paid. */
        leases_set_end(engine, lease, tick * TICK + claim->lease_time);
        mirror_open(&engine->mirror, lease);
    }
    close_claim(engine, claim, VERDICT_ALLOWED);
}

static void depart_batch(struct engine *engine)
{
    struct claims *claims = &engine->claims;
    int64_t tick = engine->now / TICK;
    claims->depart_at = TIME_NEVER;
    if (tick > claims->latest_tick)
        undo_batch(engine);
    LIST_EACH (link, &claims->batch)
        depart(engine, CONTAINER_OF(link, struct claim, link), tick);
}

void claims_abandon(struct engine *engine)
{
    undo_batch(engine);
    fail_queue(engine);
}

void claims_stored(struct engine *engine, bool stored)
{
    if (stored)
        engine->claims.depart_at = next_tick(engine) * TICK;
    else
        undo_batch(engine);
}

void claims_advance(struct engine *engine)
{
    struct claims *claims = &engine->claims;
    if (engine->now >= claims->depart_at)
        depart_batch(engine);
    /* It stays due while a journal is out, or a disk that is busy on every tick would starve it. */
    if (engine->now >= claims->pay_at && (engine->storage.failing || !engine->storage.out)) {
        claims->pay_at = TIME_NEVER;
        if (engine->storage.failing)
            fail_queue(engine);
        else if (list_is_empty(&claims->batch))
            pay_batch(engine);
    }
    plan_payment(engine);
    engine_wake_by(engine, claims->depart_at);
}

/* How long a lease lasts shows which profile opened it, and an agent may be able to choose that. */
static size_t count_lease_times(const struct policy *policy)
{
    size_t count = 1;
    for (size_t i = 0; i < policy->profile_count; i++) {
        int64_t time = policy->profiles[i]->lease_time;
        bool seen = time == policy->top->lease_time;
        for (size_t j = 0; j < i && !seen; j++)
            seen = time == policy->profiles[j]->lease_time;
        count += !seen;
    }
    return count;
}

void claims_set_policy(struct engine *engine)
{
    engine->claims.choices = engine->policy->lease_choices * count_lease_times(engine->policy);
    claims_reconsider(engine, EVERY_AGENT);
}
