/* Names that were denied and that a person could approve. They are not kept across a restart. */
#pragma once

#include "decide.h"

struct engine;

/* For a query that was stopped; it works out whether that is something to ask a person. */
void requests_note(struct engine *engine, const struct inquiry *inquiry,
                   const struct decision *decision);

void requests_drop_agent(struct engine *engine, struct agent *agent);
/* `agent` may be EVERY_AGENT. */
void requests_drop_name(struct engine *engine, const char *agent, const uint8_t *name);
/* Drops those that the policy has since decided, and those not asked for in a day. */
void requests_tidy(struct engine *engine);
