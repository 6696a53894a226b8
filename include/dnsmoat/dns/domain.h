/*
 * Base domains: the registrable domain by the ICANN section of the Public Suffix List. The private
 * section is left out, since it would make each bucket of a storage service a base of its own.
 */
#pragma once

#include "dnsmoat/base/report.h"
#include "dnsmoat/dns/name.h"

/* The list, and a cache of fixed size. For one thread at a time. */
struct domains;

/* NULL when the system has no list. */
struct domains *domains_create(struct error *error);
void domains_free(struct domains *domains);

/*
 * The part of a lower-case name that is its base domain. A name that has none (the root, a public
 * suffix) is its own base, and an unknown top-level domain counts as a public suffix.
 */
const uint8_t *domain_base(struct domains *domains, const uint8_t *wire);

/* Whether the list knows the last label of a lower-case name. */
bool domain_is_public(struct domains *domains, const uint8_t *wire);

/* Like domain_base, but by the private section too: one customer's part of a provider. Slow. */
const uint8_t *domain_tenant(struct domains *domains, const uint8_t *wire);
