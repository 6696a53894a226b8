/* Listening inside another network namespace. */
#pragma once

#include "dnsmoat/net/server.h"

/* As listener_sockets_open with a side lane, in the namespace at `path`; with NULL, in this one. */
bool netns_listen(const char *path, struct listener_sockets *sockets,
                  const struct endpoint *endpoint, struct error *error);
