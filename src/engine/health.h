/* Whether each upstream answers. It is only reported: no fetch depends on it. */
#pragma once

#include <stdbool.h>

struct engine;

void health_note(struct engine *engine, const char *upstream, bool answered, bool heard);
/* Forgets the upstreams that the policy does not have, or all of them. */
void health_forget(struct engine *engine, bool all);
