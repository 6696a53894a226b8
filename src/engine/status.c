/* The state of agents and of the whole, gathered from wherever it is kept. */
#include "internal.h"

struct census {
    const struct engine *engine;
    struct table counted;
    agent_visitor *visit;
    void *context;
};

static void describe_activity(const struct engine *engine, const struct agent *agent,
                              struct agent_view *view)
{
    view->queries = agent->queries;
    view->denials = agent->denials;
    view->top_score = agent->top_score;
    view->rate = score_history_rate(agent->history, engine->now);
    view->last_seen = engine->wall - (engine->now - agent->last_seen);
    view->requests = agent->request_count;
    view->requests_dropped = agent->requests_dropped;
}

/* `profile` is NULL when the caller does not know it. */
static void count_agent(struct census *census, const char *name, const struct profile *profile)
{
    const struct engine *engine = census->engine;
    if (strcmp(name, EVERY_AGENT) == 0 || keyed_find_text(&census->counted, name) != NULL)
        return;
    keyed_create_text(&census->counted, sizeof(struct span), name);
    struct agent_view view = {.name = name, .profile = profile};
    if (profile == NULL)
        view.profile = agents_profile_of(engine, name);
    view.budget_bits = view.profile->budget_bits;
    view.spent_bits = leases_spent(engine, leases_find_account(engine, name), view.budget_bits);
    const struct agent *agent = agents_find(&engine->agents, name);
    if (agent != NULL)
        describe_activity(engine, agent, &view);
    const struct quarantine *quarantine = quarantine_find(engine, name);
    struct quarantine_view held;
    if (quarantine != NULL) {
        held = (struct quarantine_view){quarantine->origin == QUARANTINE_AUTOMATIC,
                                        quarantine->since, quarantine->until, quarantine->reason};
        view.quarantine = &held;
    }
    census->visit(census->context, &view);
}

static void count_keys(struct census *census, const struct table *table)
{
    const struct span *key = NULL;
    for (size_t position = 0; (key = table_next(table, &position)) != NULL;)
        count_agent(census, key->data, NULL);
}

void engine_visit_agents(const struct engine *engine, agent_visitor *visit, void *context)
{
    const struct policy *policy = engine->policy;
    struct census census = {.engine = engine, .visit = visit, .context = context};
    keyed_init(&census.counted);
    const struct agent *agent = NULL;
    for (size_t position = 0; (agent = table_next(&engine->agents.table, &position)) != NULL;)
        count_agent(&census, agent->name, NULL);
    const struct binding *binding = NULL;
    for (size_t position = 0; (binding = table_next(&engine->agents.bindings, &position)) != NULL;)
        count_agent(&census, binding->agent,
                    agents_identify(engine, NO_LISTENER, binding->key.data).profile);
    for (size_t i = 0; i < policy->agent_count; i++)
        count_agent(&census, policy->agents[i]->name, NULL);
    for (size_t i = 0; i < policy->listener_count; i++) {
        if (policy->listeners[i].agent != NULL)
            count_agent(&census, policy->listeners[i].agent, NULL);
    }
    count_keys(&census, &engine->quarantines);
    count_keys(&census, &engine->leases.accounts);
    keyed_free(&census.counted);
}

static void count_approval(void *context, const struct grant_view *grant)
{
    *(size_t *)context += grant->approved;
}

void engine_totals(const struct engine *engine, struct engine_totals *totals)
{
    *totals = engine->totals;
    totals->budget_bits = engine->policy->total_budget_bits;
    totals->spent_bits = leases_spent(engine, &engine->leases.total, totals->budget_bits);
    totals->agents = engine->agents.table.count;
    totals->prefetched = engine->mirror.counts[ROUTE_PREFETCHED];
    totals->leases = engine->mirror.counts[ROUTE_LEASED];
    totals->requests = engine->requests.count;
    engine_visit_grants(engine, count_approval, &totals->approvals);
    totals->all_quarantined = quarantine_find(engine, EVERY_AGENT) != NULL;
    totals->quarantined =
        engine->quarantines.count - (keyed_find_text(&engine->quarantines, EVERY_AGENT) != NULL);
    totals->stopped = engine->stop != NULL ? engine->stop->reason : NULL;
}
