/* grants, approve, reject and revoke on a folder that has no daemon, replying as one would. */
#pragma once

#include "../client.h"

/* Each replaces `reply`. `with_parent` looks at what a run's folder inherits too. */
void stored_rulings_list(const char *folder, const struct order *order, bool with_parent,
                         struct client_reply *reply);
/* Asks the daemon instead, if one turns out to be starting. Waits for `patience` at most. */
void stored_rulings_change(const char *folder, const struct order *order, bool with_parent,
                           int64_t patience, struct client_reply *reply);

/* Whether the folder's stored state has anything of this agent. */
bool stored_agent_is_known(const char *folder, const char *agent);
