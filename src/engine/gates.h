/*
 * What the firewall has been told to let through. Each address that an agent sends from has a gate,
 * and a gate holds a pass for each address and port that the agent was given.
 */
#pragma once

#include "decide.h"

struct gates {
    struct table holders; /* by agent */
    struct table gates;   /* by the address that is sent from */
    struct table passes;
    struct list by_use;      /* gates, longest unused first */
    struct list unconfirmed; /* passes, in the order of their tokens */
    uint64_t last_token;
};

struct engine;

void gates_init(struct gates *gates);
void gates_free(struct gates *gates);

/*
 * Returns the list to wait on until the firewall admits the decision's addresses. NULL when the
 * decision is final: they are admitted, or cannot be and it has become a failure.
 */
struct list *gates_admit(struct engine *engine, const struct inquiry *inquiry, bool may_wait,
                         struct decision *decision);

/* `agent` may be EVERY_AGENT. */
void gates_close(struct engine *engine, const char *agent);
/* Closes the gates of addresses that have changed hands. */
void gates_reconsider(struct engine *engine);
/* Forgets the passes that have run out. */
void gates_tidy(struct engine *engine);
