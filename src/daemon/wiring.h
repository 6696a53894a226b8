/* Carries out the engine's actions, and hands it what the sockets, the store and the clock bring.
 */
#pragma once

#include "internal.h"

/* Makes the engine, the fetcher and the timer. The loop must exist. */
void wiring_connect(struct daemon *daemon);

struct server_handler wiring_server_handler(struct daemon *daemon);

/* For the store's wakeup, on the loop's thread. */
void wiring_collect_store(void *context);
