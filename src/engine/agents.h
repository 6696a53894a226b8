/*
 * Who a client is, and what is remembered of each agent while it is about. An agent may be
 * forgotten, so nothing that binds it lives here: budgets, quarantines and approvals are kept by
 * name.
 */
#pragma once

#include "dnsmoat/base/list.h"
#include "dnsmoat/engine/engine.h"

#include "alerts.h"
#include "keyed.h"

enum {
    REFUSAL_LIMIT = 16
};

/* The listener of a client that is only being thought about. */
#define NO_LISTENER SIZE_MAX

struct identity {
    const char *name;              /* NULL: known by its address alone */
    const struct profile *profile; /* NULL: it may not ask */
};

/* An address named by `agent add`. */
struct binding {
    struct span key; /* the address */
    char agent[AGENT_NAME_SIZE];
    char *profile; /* "" for none */
};

/* A name that was denied a lease a moment ago. */
struct refusal {
    uint64_t name_hash;
    int64_t until;
    enum verdict verdict;
};

/* A high-scoring name that was stopped. */
struct strike {
    uint64_t name_hash;
    int64_t time;
};

enum tenure {
    TENURE_NAMED,
    TENURE_RESIDENT,  /* kept for as long as it has asked within the hour */
    TENURE_TRANSIENT, /* came when the residents' places were taken; the next flood displaces it */
    TENURE_COUNT,
};

struct agent {
    struct span key;  /* its name, or a struct address */
    struct list link; /* among those of its tenure, longest unseen first */
    enum tenure tenure;
    char name[AGENT_NAME_SIZE];
    struct address client; /* of its last query */
    size_t listener;
    int64_t last_seen;
    int64_t rate_debt_until; /* in nanoseconds */
    struct score_history *history;
    uint64_t queries;
    uint64_t denials;
    unsigned top_score;
    unsigned waiting;

    struct list requests; /* longest unasked first */
    size_t request_count;
    uint64_t requests_dropped;

    struct refusal refusals[REFUSAL_LIMIT];
    size_t next_refusal;
    struct strike *strikes; /* oldest first */
    size_t strike_count;
    size_t strike_capacity;
    struct episodes episodes;
};

struct agents {
    struct table table;
    struct list by_tenure[TENURE_COUNT];
    size_t counts[TENURE_COUNT];
    struct table bindings;
    /* Stands in for every client that may not ask, so that those take no memory. */
    struct agent stranger;
};

struct engine;

void agents_init(struct agents *agents);
void agents_free(struct engine *engine);

struct identity agents_identify(const struct engine *engine, size_t listener,
                                const struct address *client);

/* Finds or makes the agent of a query, and notes that it has been seen. */
struct agent *agents_meet(struct engine *engine, struct identity identity,
                          const struct arrival *arrival);

/* By name, or by an address as text. NULL if it is not remembered. */
struct agent *agents_find(const struct agents *agents, const char *name);

/* An agent with queries waiting only loses its requests. */
void agents_forget(struct engine *engine, struct agent *agent);

/* Whether a listener, an `agent` line or `agent add` gives this name to anyone. */
bool agents_name_is_given(const struct engine *engine, const char *name);

/* The profile of an agent that is not asking at this moment; the top level's if nothing tells. */
const struct profile *agents_profile_of(const struct engine *engine, const char *name);

/* Takes one query from the agent's allowance, which holds a second's worth. */
bool agent_within_rate(struct agent *agent, unsigned limit, int64_t now);
