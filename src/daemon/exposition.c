#include <inttypes.h>

#include "config.h"
#include "dnsmoat/net/hook.h"

#include "internal.h"

enum {
    /* The census of agents may take one part in this many of the loop's time. */
    CENSUS_SHARE = 50
};

struct figure {
    const char *name;
    const char *help;
    double value;
};

/* As Prometheus's conventions have it, a name that ends in _total is a counter's. */
static void add_heading(struct buffer *out, const char *name, const char *help)
{
    const char *ending = strrchr(name, '_');
    bool counts = ending != NULL && strcmp(ending, "_total") == 0;
    buffer_format(out, "# HELP dnsmoat_%s %s\n# TYPE dnsmoat_%s %s\n", name, help, name,
                  counts ? "counter" : "gauge");
}

/* No label needs escaping: an upstream's name is as plain as an agent's. */
static void add_labelled(struct buffer *out, const char *name, const char *label, const char *word,
                         uint64_t value)
{
    buffer_format(out, "dnsmoat_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, word, value);
}

static void add_figures(struct buffer *out, const struct figure *figures, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        add_heading(out, figures[i].name, figures[i].help);
        buffer_format(out, "dnsmoat_%s %.15g\n", figures[i].name, figures[i].value);
    }
}

static void note_spending(void *context, const struct agent_view *agent)
{
    double *most = context;
    if (agent->budget_bits > 0)
        *most = LARGER(*most, (double)agent->spent_bits / (double)agent->budget_bits);
}

static double most_spent(struct daemon *daemon)
{
    struct exposition *exposition = &daemon->exposition;
    int64_t began = clock_now().steady;
    if (began >= exposition->next_census) {
        exposition->most_spent = 0;
        engine_visit_agents(daemon->engine, note_spending, &exposition->most_spent);
        exposition->next_census = began + CENSUS_SHARE * (clock_now().steady - began);
    }
    return exposition->most_spent;
}

static void add_engine(struct daemon *daemon, struct buffer *out)
{
    struct engine_totals totals;
    engine_totals(daemon->engine, &totals);
    add_heading(out, "queries_total", "Queries decided, by verdict.");
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (verdict != VERDICT_OBSERVED)
            add_labelled(out, "queries_total", "verdict", verdict_name(verdict),
                         totals.verdicts[verdict]);
    }
    const struct figure figures[] = {
        {"rate_limited_queries_total", "Queries over the rate limit.", (double)totals.rate_limited},
        {"high_score_queries_total", "Queries for a name of the agent's choice that scored high.",
         (double)totals.high_scores},
        {"budget_paid_bytes_total", "Paid from budget-total.", (double)totals.bits_paid / 8},
        {"budget_spent_bytes", "Spent of budget-total.", (double)totals.spent_bits / 8},
        {"budget_size_bytes", "The size of budget-total.", (double)totals.budget_bits / 8},
        {"agent_budget_spent_max_ratio", "The largest share of a budget that an agent has spent.",
         most_spent(daemon)},
        {"agents", "Agents that are remembered.", (double)totals.agents},
        {"quarantined_agents", "Agents in a quarantine of their own.", (double)totals.quarantined},
        {"all_quarantined", "Whether all agents are in quarantine.", totals.all_quarantined},
        {"pending_requests", "Names that wait for a person.", (double)totals.requests},
        {"approvals", "Approvals in force.", (double)totals.approvals},
        {"prefetched_names", "Names mirrored ahead of use.", (double)totals.prefetched},
        {"leases", "Open leases.", (double)totals.leases},
        {"lease_limit", "The most leases that may be open.", (double)daemon->policy->lease_limit},
    };
    add_figures(out, figures, ARRAY_LENGTH(figures));
}

static void add_upstream_state(void *out, const struct upstream_view *view)
{
    add_labelled(out, "upstream_up", "upstream", view->upstream->name, !view->down);
}

static void add_upstream_fetches(void *out, const struct upstream_view *view)
{
    add_labelled(out, "upstream_fetches_total", "upstream", view->upstream->name, view->fetches);
}

static void add_upstream_failures(void *out, const struct upstream_view *view)
{
    add_labelled(out, "upstream_failures_total", "upstream", view->upstream->name, view->failures);
}

static void add_upstreams(const struct engine *engine, struct buffer *out)
{
    add_heading(out, "upstream_up", "0 while the upstream leaves every query unanswered.");
    engine_visit_upstreams(engine, add_upstream_state, out);
    add_heading(out, "upstream_fetches_total", "Fetches that have finished.");
    engine_visit_upstreams(engine, add_upstream_fetches, out);
    add_heading(out, "upstream_failures_total", "Fetches that gave no usable answer.");
    engine_visit_upstreams(engine, add_upstream_failures, out);
}

static void add_events(const struct events *events, struct buffer *out)
{
    add_heading(out, "alerts_total", "Alerts raised, one for each episode.");
    for (size_t i = 0; i < events->alert_kind_count; i++)
        add_labelled(out, "alerts_total", "kind", events->alerts[i].kind, events->alerts[i].count);
    struct hook_statistics hook = hook_statistics(events->hook);
    add_heading(out, "hook_events_total", "Events for the on-event program, by result.");
    add_labelled(out, "hook_events_total", "result", "succeeded", hook.succeeded);
    add_labelled(out, "hook_events_total", "result", "failed", hook.failed);
    add_labelled(out, "hook_events_total", "result", "dropped",
                 hook.dropped + events->requests_shed);
    const struct figure figures[] = {
        {"hook_queued_events", "Events that wait for the on-event program.", (double)hook.queued},
        {"suppressed_messages_total", "Lines left out of standard error.",
         (double)events->messages.left_out},
    };
    add_figures(out, figures, ARRAY_LENGTH(figures));
}

static void add_daemon(const struct daemon *daemon, struct buffer *out)
{
    struct store_status store;
    store_status(daemon->store, &store);
    struct server_statistics server = server_statistics(daemon->server);
    add_heading(out, "build_info", "The version that runs.");
    add_labelled(out, "build_info", "version", PACKAGE_VERSION, 1);
    const struct figure figures[] = {
        {"start_time_seconds", "When the daemon started.", (double)daemon->started / SECOND},
        {"last_reload_successful", "0 after a reload that failed.", !daemon->reload.failed},
        {"log_written_rows_total", "Queries written to the log.", (double)store.rows_written},
        {"log_lost_rows_total", "Queries that found the ring full.", (double)store.rows_lost},
        {"log_waiting_rows", "Queries that wait in the ring.", (double)store.rows_waiting},
        {"log_writable", "0 while the log cannot be written.", !store.failing},
        {"state_writable", "0 while leases and other changes cannot be stored.",
         engine_storage_failure(daemon->engine) == NULL},
        {"tcp_connections", "Clients' open TCP connections.", (double)server.connections},
        {"tcp_evictions_total", "TCP connections closed at a limit.", (double)server.evicted},
    };
    add_figures(out, figures, ARRAY_LENGTH(figures));
}

static void write_metrics(void *context, struct buffer *out)
{
    struct daemon *daemon = context;
    add_daemon(daemon, out);
    add_engine(daemon, out);
    add_upstreams(daemon->engine, out);
    add_events(&daemon->events, out);
}

static void add_silent_upstream(void *out, const struct upstream_view *view)
{
    if (view->down)
        buffer_format(out, "degraded: the upstream %s is silent\n", view->upstream->name);
}

/* A silent upstream is no failure: the mirror still answers, and a restart would empty it. */
static bool write_health(void *context, struct buffer *out)
{
    const struct daemon *daemon = context;
    struct store_status store;
    store_status(daemon->store, &store);
    bool stores_changes = engine_storage_failure(daemon->engine) == NULL;
    if (store.failing)
        buffer_add(out, "failing: the log cannot be written\n");
    if (!stores_changes)
        buffer_add(out, "failing: changes cannot be stored\n");
    engine_visit_upstreams(daemon->engine, add_silent_upstream, out);
    if (out->length == 0)
        buffer_add(out, "ok\n");
    return stores_changes && !store.failing;
}

struct metrics_handler exposition_handler(struct daemon *daemon)
{
    return (struct metrics_handler){daemon, write_metrics, write_health};
}
