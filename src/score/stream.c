#include "stream.h"

#include <string.h>

enum {
    MOST_BITS_A_BYTE = 6,
    /* Past this weight, plain words under an allowed wildcard count against that wildcard only. */
    WILDCARD_SPREAD_LIMIT = 8 * WORDS_FULL_WEIGHT,
    SEARCH_LIST_LIMIT = 6,
};

/*
 * A search list that the configuration does not name still shows: its expansions follow each other,
 * and agree up to a real top-level domain, as pypi.org.svc.cluster.local and pypi.org do.
 */
static bool is_same_lookup(struct domains *domains, const uint8_t *wire, const uint8_t *other)
{
    const uint8_t *last = NULL;
    size_t shared = 0;
    while (wire[0] != 0 && wire[0] == other[0] && memcmp(wire + 1, other + 1, wire[0]) == 0) {
        last = wire;
        shared++;
        wire = name_parent(wire);
        other = name_parent(other);
    }
    if (shared < 2)
        return false;
    uint8_t top[NAME_LABEL_LIMIT + 2] = {0};
    memcpy(top, last, last[0] + 1U);
    return domain_is_public(domains, top);
}

/* Allowed names get no such benefit of the doubt, since they reach the outside. */
static bool note_expansion(struct stream *stream, struct domains *domains,
                           const struct choice *choice)
{
    bool is_expansion = !choice->is_allowed && stream->expansions < SEARCH_LIST_LIMIT &&
                        is_same_lookup(domains, choice->name->wire, stream->last.wire);
    stream->expansions = is_expansion ? stream->expansions + 1 : 0;
    stream->last = *choice->name;
    return is_expansion;
}

static struct evidence evidence_of(const struct choice *choice)
{
    unsigned bits = SMALLER(choice->data_bits, (unsigned)choice->size * MOST_BITS_A_BYTE);
    return (struct evidence){1, choice->wording.weight, bits >= STREAM_ENCODED_BITS ? bits : 0};
}

static struct evidence sum_without(const struct tally *tally, struct evidence own)
{
    struct evidence sum = tally_sum(tally);
    return (struct evidence){sum.names - SMALLER(sum.names, own.names),
                             sum.weight - SMALLER(sum.weight, own.weight),
                             sum.bits - SMALLER(sum.bits, own.bits)};
}

struct past stream_add(struct stream *stream, struct domains *domains, const struct choice *choice,
                       uint32_t second, const struct tally **tally)
{
    struct evidence own = evidence_of(choice);
    bool counts = choice->is_new && !note_expansion(stream, domains, choice);
    *tally = NULL;
    if (own.weight == 0)
        return (struct past){0};

    /* An observed client may be a browser or a gateway, for which many domains are nothing odd. */
    bool spreads = !choice->is_observed || own.bits > 0;
    struct tally *domain = tallies_take(&stream->domains, choice->domain_hash);
    if (counts) {
        bool stays_local = choice->is_allowed && choice->wording.is_plain &&
                           tally_sum(domain).weight >= WILDCARD_SPREAD_LIMIT;
        tally_add_name(domain, own, second);
        if (spreads && !stays_local)
            tally_add_name(&stream->overall, own, second);
    }
    *tally = domain;
    return (struct past){sum_without(domain, own),
                         spreads ? sum_without(&stream->overall, own) : (struct evidence){0}};
}

void stream_age(struct stream *stream)
{
    tallies_age(&stream->domains);
    tally_age(&stream->overall);
}
