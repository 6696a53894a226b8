#include "agents.h"

#include <stdlib.h>

#include "internal.h"

#define RESIDENT_IDLE_TIME HOUR
#define NANOSECONDS INT64_C(1000)

enum {
    RESIDENT_LIMIT = 4096,
    TRANSIENT_LIMIT = 1024,
};

static void agent_init(struct agent *agent)
{
    agent->history = score_history_create();
    list_init(&agent->link);
    list_init(&agent->requests);
}

static void agent_release(struct engine *engine, struct agent *agent)
{
    alerts_end_episodes(engine, &agent->episodes);
    score_history_free(agent->history);
    free(agent->strikes);
}

void agents_init(struct agents *agents)
{
    keyed_init(&agents->table);
    keyed_init(&agents->bindings);
    for (size_t i = 0; i < TENURE_COUNT; i++)
        list_init(&agents->by_tenure[i]);
    agent_init(&agents->stranger);
}

void agents_free(struct engine *engine)
{
    struct agents *agents = &engine->agents;
    for (size_t i = 0; i < TENURE_COUNT; i++) {
        LIST_EACH (link, &agents->by_tenure[i])
            agents_forget(engine, CONTAINER_OF(link, struct agent, link));
    }
    agent_release(engine, &agents->stranger);
    table_free(&agents->table);
    struct binding *binding = NULL;
    for (size_t position = 0; (binding = table_next(&agents->bindings, &position)) != NULL;)
        free(binding->profile);
    keyed_free(&agents->bindings);
}

static struct identity identify_by_address(const struct engine *engine,
                                           const struct address *client)
{
    const struct policy *policy = engine->policy;
    const struct named_agent *named = policy_agent_at(policy, client);
    if (named != NULL)
        return (struct identity){named->name, named->profile != NULL
                                                  ? named->profile
                                                  : policy_profile_at(policy, client)};
    const struct binding *binding = table_find(&engine->agents.bindings, client, sizeof(*client));
    if (binding == NULL)
        return (struct identity){NULL, policy_profile_at(policy, client)};
    /* If its profile has gone it may not ask: the top level could allow what the profile denied. */
    return (struct identity){binding->agent, binding->profile[0] != '\0'
                                                 ? policy_profile_named(policy, binding->profile)
                                                 : policy_profile_at(policy, client)};
}

/* A listener's agent takes nothing from `agent` lines for other names: its address may be forged.
 */
static struct identity identify_by_listener(const struct policy *policy, const char *name,
                                            const struct address *client)
{
    const struct named_agent *named = policy_agent_named(policy, name);
    bool has_profile = named != NULL && named->profile != NULL;
    return (struct identity){name,
                             has_profile ? named->profile : policy_profile_at(policy, client)};
}

struct identity agents_identify(const struct engine *engine, size_t listener,
                                const struct address *client)
{
    const struct policy *policy = engine->policy;
    if (!policy_admits(policy, client))
        return (struct identity){NULL, NULL};
    if (listener == NO_LISTENER)
        return identify_by_address(engine, client);
    const struct listener *at = &policy->listeners[listener];
    struct identity identity = at->agent != NULL ? identify_by_listener(policy, at->agent, client)
                                                 : identify_by_address(engine, client);
    if (at->profile != NULL)
        identity.profile = at->profile;
    return identity;
}

void agents_forget(struct engine *engine, struct agent *agent)
{
    requests_drop_agent(engine, agent);
    if (agent->waiting > 0)
        return;
    agent_release(engine, agent);
    list_remove(&agent->link);
    engine->agents.counts[agent->tenure]--;
    keyed_destroy(&engine->agents.table, agent);
}

static struct agent *longest_unseen(const struct agents *agents, enum tenure tenure)
{
    LIST_EACH (link, &agents->by_tenure[tenure]) {
        struct agent *agent = CONTAINER_OF(link, struct agent, link);
        if (agent->waiting == 0)
            return agent;
    }
    return NULL;
}

static void forget_if_idle(struct engine *engine, enum tenure tenure, int64_t idle_time)
{
    struct agent *oldest = longest_unseen(&engine->agents, tenure);
    if (oldest != NULL && engine->now - oldest->last_seen >= idle_time)
        agents_forget(engine, oldest);
}

/* A flood of addresses fills the transients' places and displaces nobody who was here before. */
static enum tenure make_room(struct engine *engine, bool named)
{
    const size_t *counts = engine->agents.counts;
    enum tenure tenure = named ? TENURE_NAMED : TENURE_RESIDENT;
    if (counts[tenure] >= RESIDENT_LIMIT)
        forget_if_idle(engine, tenure, RESIDENT_IDLE_TIME);
    if (named || counts[tenure] < RESIDENT_LIMIT)
        return tenure;
    if (counts[TENURE_TRANSIENT] >= TRANSIENT_LIMIT)
        forget_if_idle(engine, TENURE_TRANSIENT, 0);
    return TENURE_TRANSIENT;
}

static struct agent *create_agent(struct engine *engine, const char *name,
                                  const struct address *client)
{
    struct agents *agents = &engine->agents;
    enum tenure tenure = make_room(engine, name != NULL);
    struct agent *agent = NULL;
    if (name != NULL) {
        agent = keyed_create_text(&agents->table, sizeof(*agent), name);
        text_copy(agent->name, sizeof(agent->name), name);
    } else {
        agent = keyed_create(&agents->table, sizeof(*agent), client, sizeof(*client));
        address_format(client, agent->name);
    }
    agent_init(agent);
    agent->tenure = tenure;
    agents->counts[tenure]++;
    return agent;
}

struct agent *agents_meet(struct engine *engine, struct identity identity,
                          const struct arrival *arrival)
{
    struct agents *agents = &engine->agents;
    const struct address *client = &arrival->client;
    if (identity.profile == NULL) {
        address_format(client, agents->stranger.name);
        return &agents->stranger;
    }
    struct agent *agent = identity.name != NULL
                              ? keyed_find_text(&agents->table, identity.name)
                              : table_find(&agents->table, client, sizeof(*client));
    if (agent == NULL)
        agent = create_agent(engine, identity.name, client);
    list_remove(&agent->link);
    list_append(&agents->by_tenure[agent->tenure], &agent->link);
    agent->client = *client;
    agent->listener = arrival->listener;
    agent->last_seen = engine->now;
    return agent;
}

struct agent *agents_find(const struct agents *agents, const char *name)
{
    struct address address;
    if (address_parse(&address, name))
        return table_find(&agents->table, &address, sizeof(address));
    return keyed_find_text(&agents->table, name);
}

static size_t listener_of(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->listener_count; i++) {
        if (policy->listeners[i].agent != NULL && strcmp(policy->listeners[i].agent, name) == 0)
            return i;
    }
    return NO_LISTENER;
}

static const struct binding *binding_of(const struct agents *agents, const char *name)
{
    const struct binding *binding = NULL;
    size_t position = 0;
    do
        binding = table_next(&agents->bindings, &position);
    while (binding != NULL && strcmp(binding->agent, name) != 0);
    return binding;
}

bool agents_name_is_given(const struct engine *engine, const char *name)
{
    return policy_agent_named(engine->policy, name) != NULL ||
           listener_of(engine->policy, name) != NO_LISTENER ||
           binding_of(&engine->agents, name) != NULL;
}

static const struct profile *find_profile(const struct engine *engine, const char *name)
{
    const struct policy *policy = engine->policy;
    const struct agent *agent = agents_find(&engine->agents, name);
    if (agent != NULL)
        return agents_identify(engine, agent->listener, &agent->client).profile;
    struct address address;
    if (address_parse(&address, name))
        return identify_by_address(engine, &address).profile;
    size_t listener = listener_of(policy, name);
    if (listener != NO_LISTENER && policy->listeners[listener].profile != NULL)
        return policy->listeners[listener].profile;
    const struct named_agent *named = policy_agent_named(policy, name);
    if (named != NULL)
        return identify_by_address(engine, &named->addresses[0]).profile;
    const struct binding *binding = binding_of(&engine->agents, name);
    return binding != NULL ? identify_by_address(engine, binding->key.data).profile : NULL;
}

const struct profile *agents_profile_of(const struct engine *engine, const char *name)
{
    const struct profile *profile = find_profile(engine, name);
    return profile != NULL ? profile : engine->policy->top;
}

bool agent_within_rate(struct agent *agent, unsigned limit, int64_t now)
{
    if (limit == 0)
        return true;
    int64_t second = SECOND * NANOSECONDS;
    int64_t until = LARGER(agent->rate_debt_until, now * NANOSECONDS) + second / limit;
    if (until > now * NANOSECONDS + second)
        return false;
    agent->rate_debt_until = until;
    return true;
}
