/* The network and country of an address, from MaxMind DB files. */
#pragma once

#include "dnsmoat/base/report.h"
#include "dnsmoat/dns/answer.h"

struct geo;

/* An empty set of databases, which knows nothing. */
struct geo *geo_create(void);
void geo_free(struct geo *geo);

/* Takes a private copy of an ASN, country or city file, so that the file may change afterwards. */
bool geo_add(struct geo *geo, const char *path, struct error *error);

/* Each member comes from the first file that has it. */
struct location geo_locate(const struct geo *geo, const struct address *address);
