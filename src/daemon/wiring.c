#include "wiring.h"

#include <assert.h>

static_assert(sizeof(struct origin) <= ENGINE_TICKET_SIZE, "an origin must fit in a ticket");

static struct arrival arrival_of(const struct origin *origin)
{
    return (struct arrival){origin->client.address, origin->transport, origin->listener, origin,
                            sizeof(*origin)};
}

static size_t on_message(void *context, const struct origin *origin, const uint8_t *message,
                         size_t size, uint8_t *reply)
{
    const struct wiring *wiring = context;
    struct arrival arrival = arrival_of(origin);
    size_t written = engine_query(wiring->engine, &arrival, message, size, reply, clock_now());
    return written == ENGINE_LATER ? SERVER_LATER : written;
}

static uint64_t identify(void *context, const struct origin *origin)
{
    const struct wiring *wiring = context;
    struct arrival arrival = arrival_of(origin);
    return engine_identify(wiring->engine, &arrival);
}

static void save_answers(struct wiring *wiring, bool is_last)
{
    struct buffer answers = {0};
    if (engine_save_answers(wiring->engine, &answers, is_last))
        store_save_answers(wiring->store, &answers);
}

static void on_engine_timer(void *context)
{
    struct wiring *wiring = context;
    struct moment now = clock_now();
    engine_advance(wiring->engine, now);
    if (now.steady < wiring->answers_due)
        return;
    wiring->answers_due = now.steady + SECOND / 2;
    save_answers(wiring, false);
}

static void schedule(void *context, int64_t steady)
{
    const struct wiring *wiring = context;
    timer_set(wiring->engine_timer, steady);
}

static void fetch(void *context, const struct upstream *upstream, enum lane lane,
                  const struct question *question, uint64_t token)
{
    const struct wiring *wiring = context;
    fetcher_start(wiring->fetcher, upstream, lane, question, token);
}

static void on_fetched(void *context, uint64_t token, struct answer *answer,
                       const struct fetch_failure *failure)
{
    struct wiring *wiring = context;
    for (size_t i = 0; answer != NULL && i < answer->address_count; i++)
        answer->addresses[i].location =
            geo_locate(wiring->setup.geo, &answer->addresses[i].address);
    engine_fetched(wiring->engine, token, answer, failure, clock_now());
}

static void on_persisted(void *context, const char *failure)
{
    struct wiring *wiring = context;
    if (wiring->stopped)
        return;
    notices_note_commit(wiring->setup.notices, failure);
    engine_persisted(wiring->engine, failure, clock_now());
    control_committed(wiring->control);
}

/*
 * The engine time and its mark are one row, and the mark is read later than the time. So whatever
 * commit a kill leaves as the last, no time after its mark has been counted. `serve` stores no
 * mark, and thereby voids that of a run before it.
 */
static void commit(struct wiring *wiring, struct journal *journal, store_done_function *done)
{
    struct boot_mark now = boot_clock_now(&wiring->boot_clock);
    for (size_t i = 0; i < journal->change_count; i++) {
        if (journal->changes[i].kind == CHANGE_CLOCK)
            journal->changes[i].mark = now;
    }
    store_commit(wiring->store, journal, done, wiring);
}

static void persist(void *context, struct journal *journal)
{
    commit(context, journal, on_persisted);
}

/* Clients wait in the kernel's buffers; the loop, and so the mirror's clock, goes on. */
static void pause_for_log(struct wiring *wiring)
{
    bool is_behind = store_is_behind(wiring->store);
    if (is_behind == wiring->paused)
        return;
    wiring->paused = is_behind;
    server_pause(wiring->server, is_behind);
}

/* Apart from the above, so that a flood of either kind does not hold up the other. */
static void pause_relay_for_log(const struct wiring *wiring)
{
    if (wiring->setup.relay != NULL)
        relay_pause(wiring->setup.relay, store_is_behind_with_connections(wiring->store));
}

static void log_query(void *context, const struct query_event *event)
{
    struct wiring *wiring = context;
    store_append(wiring->store, event);
    if (wiring->setup.sandbox != NULL)
        wiring->setup.sandbox->on_query(wiring->setup.sandbox->context, event);
    pause_for_log(wiring);
}

static void log_connection(void *context, const struct connection_event *event)
{
    struct wiring *wiring = context;
    store_append_connection(wiring->store, event);
    if (wiring->setup.sandbox != NULL)
        wiring->setup.sandbox->on_connection(wiring->setup.sandbox->context, event);
    pause_relay_for_log(wiring);
}

/* On the store's thread. */
static void wake_loop(void *context)
{
    wakeup_send(((struct wiring *)context)->store_wakeup);
}

static void on_store_wakeup(void *context)
{
    struct wiring *wiring = context;
    store_collect(wiring->store);
    pause_for_log(wiring);
    pause_relay_for_log(wiring);
}

static void count_rate_limited(void *context, const char *agent)
{
    const struct wiring *wiring = context;
    store_count_unlogged(wiring->store, agent, UNLOGGED_RATE_LIMIT);
    if (wiring->setup.sandbox != NULL)
        wiring->setup.sandbox->on_rate_limited(wiring->setup.sandbox->context);
}

static void reply_later(void *context, const void *ticket, const uint8_t *packet, size_t size)
{
    const struct wiring *wiring = context;
    server_reply(wiring->server, ticket, packet, size);
}

static void notify(void *context, const struct notice *notice)
{
    notices_publish(((struct wiring *)context)->setup.notices, notice);
}

static void open_egress(void *context, const struct address *source, const struct endpoint *targets,
                        size_t count, int64_t duration, uint64_t token)
{
    egress_open(((struct wiring *)context)->setup.egress, source, targets, count, duration, token);
}

static void close_egress(void *context, const struct address *source,
                         const struct endpoint *targets, size_t count)
{
    egress_close(((struct wiring *)context)->setup.egress, source, targets, count);
}

static void on_egress_opened(void *context, uint64_t token, bool done)
{
    engine_egress_opened(((struct wiring *)context)->engine, token, done, clock_now());
}

static void on_egress_lost(void *context)
{
    engine_egress_lost(((struct wiring *)context)->engine, clock_now());
}

static void permit(void *context, const struct connection_permit *permit)
{
    relay_permit(((struct wiring *)context)->setup.relay, permit);
}

static void on_relay_started(void *context, size_t capacity)
{
    engine_relay_started(((struct wiring *)context)->engine, capacity);
}

static void on_report(void *context, const struct connection_report *report)
{
    engine_connection(((struct wiring *)context)->engine, report, clock_now());
}

static void on_relay_ended(void *context)
{
    struct wiring *wiring = context;
    engine_relay_ended(wiring->engine, clock_now());
    if (wiring->setup.sandbox != NULL)
        wiring->setup.sandbox->on_relay_ended(wiring->setup.sandbox->context);
}

static void on_relay_confirmed(void *context, uint64_t number)
{
    control_cuts_confirmed(((struct wiring *)context)->control, number);
}

/* Under `run`, the time since the stored mark counts toward refills and the end of leases. */
static void restore_change(void *context, const struct change *stored)
{
    const struct wiring *wiring = context;
    struct change change = *stored;
    if (change.kind == CHANGE_CLOCK) {
        struct boot_mark now = boot_clock_now(&wiring->boot_clock);
        change.time += boot_time_between(&change.mark, &now);
    }
    engine_restore(wiring->engine, &change);
}

static struct store_limits limits_of(const struct policy *policy)
{
    return (struct store_limits){policy->log_limit, policy->log_keep};
}

bool wiring_open(struct wiring *wiring, struct wiring_setup setup, const struct policy *policy,
                 struct error *error)
{
    *wiring = (struct wiring){.setup = setup, .scorer = scorer_create(error)};
    if (wiring->scorer == NULL)
        return false;
    struct error unread;
    if (setup.sandbox != NULL && !boot_clock_init(&wiring->boot_clock, &unread))
        say(SAY_WARNING, "budgets do not refill between runs: %s", unread.text);
    struct engine_actions actions = {
        .context = wiring,
        .schedule = schedule,
        .fetch = fetch,
        .persist = persist,
        .log = log_query,
        .count_rate_limited = count_rate_limited,
        .reply = reply_later,
        .notify = notify,
        .log_connection = log_connection,
        .permit = permit,
    };
    if (setup.egress != NULL) {
        actions.open_egress = open_egress;
        actions.close_egress = close_egress;
        egress_attach(setup.egress, setup.loop,
                      (struct egress_handler){wiring, on_egress_opened, on_egress_lost});
    }
    wiring->engine = engine_create(policy, wiring->scorer, actions);
    wiring->engine_timer = timer_new(setup.loop, on_engine_timer, wiring);
    wiring->fetcher = fetcher_create(setup.loop, on_fetched, wiring);
    wiring->store_wakeup = wakeup_new(setup.loop, on_store_wakeup, wiring);
    wiring->store = store_open(policy->state, limits_of(policy), wake_loop, wiring, error);
    return wiring->store != NULL &&
           store_restore(wiring->store, restore_change, wiring, &wiring->state_lost, error);
}

static void locate(void *geo, struct answer_address *found)
{
    found->location = geo_locate(geo, &found->address);
}

static void restore_answers(struct wiring *wiring)
{
    struct buffer saved = {0};
    store_read_answers(wiring->store, 2 * (size_t)ENGINE_ANSWERS_LIMIT, &saved);
    engine_restore_answers(wiring->engine, reader_over(saved.data, saved.length));
    engine_relocate(wiring->engine, locate, wiring->setup.geo);
    buffer_free(&saved);
}

void wiring_start(struct wiring *wiring, struct control *control,
                  const struct listener_sockets *sockets, size_t count, size_t connection_limit)
{
    wiring->control = control;
    wiring->server = server_create(wiring->setup.loop, sockets, count, connection_limit,
                                   (struct server_handler){wiring, on_message, identify});
    engine_start(wiring->engine, wiring->state_lost, clock_now());
    restore_answers(wiring);
    /* Even a run that is killed before it changes anything leaves a mark. */
    if (wiring->setup.sandbox != NULL)
        engine_mark_change(wiring->engine);
    if (wiring->setup.relay != NULL)
        relay_attach(wiring->setup.relay, wiring->setup.loop,
                     (struct relay_handler){wiring, on_relay_started, on_report, on_relay_ended,
                                            on_relay_confirmed});
}

void wiring_set_policy(struct wiring *wiring, const struct policy *policy, struct geo *geo)
{
    wiring->setup.geo = geo;
    engine_relocate(wiring->engine, locate, geo);
    engine_set_policy(wiring->engine, policy, clock_now());
    store_set_limits(wiring->store, limits_of(policy));
}

static void on_last_commit(void *context, const char *failure)
{
    if (failure != NULL)
        say(SAY_ERROR, "cannot store the last changes: %s", failure);
    control_last_committed(((struct wiring *)context)->control, failure);
}

void wiring_stop(struct wiring *wiring)
{
    struct journal last = {0};
    wiring->stopped = true;
    engine_stop(wiring->engine, &last, clock_now());
    commit(wiring, &last, on_last_commit);
    save_answers(wiring, true);
}

/* The store's thread sends the wakeup until store_close has joined it. */
void wiring_close(const struct wiring *wiring)
{
    server_free(wiring->server);
    fetcher_free(wiring->fetcher);
    timer_free(wiring->engine_timer);
    store_close(wiring->store);
    wakeup_free(wiring->store_wakeup);
    engine_free(wiring->engine);
    scorer_free(wiring->scorer);
}
