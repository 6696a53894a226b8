/* Binding sockets, and saying why that failed. */
#pragma once

#include "dnsmoat/base/address.h"
#include "dnsmoat/base/report.h"
#include "dnsmoat/dns/protocol.h"

/* A non-blocking socket, bound and for TCP listening; or -1. */
int socket_listen(const struct endpoint *endpoint, enum transport transport, struct error *error);

/* A second UDP socket on the port of one that has SO_REUSEPORT set; or -1. */
int socket_listen_beside(int first);

/* For options that only tune: a refusal is ignored. */
void socket_tune(int socket, int level, int option, int value);

/* The address and port that a socket is bound to. */
struct endpoint socket_endpoint(int socket);

bool address_is_wildcard(const struct address *address);

/* Writes "NAME (process N)" for who holds the port, if /proc shows that to this user. */
bool port_holder_find(const struct endpoint *endpoint, enum transport transport,
                      struct buffer *holder);
