/*
 * The decision on one query. It reads the engine and changes nothing: where a name needs a lease or
 * a fetch the decision says so, and the query is decided again when there is news.
 */
#pragma once

#include "dnsmoat/dns/reply.h"

#include "agents.h"
#include "mirror.h"

enum {
    CHAIN_LIMIT = 16, /* local aliases followed */
    DENIAL_TTL = 5,
    MIRROR_TTL = 30,
};

/* One query, from its arrival to its reply. */
struct inquiry {
    struct query query;
    enum rcode form;  /* what the parser made of it */
    struct name name; /* lower case */
    struct name stem; /* without its search suffix */
    struct address client;
    enum transport transport;
    size_t listener;
    int64_t arrived; /* wall */
    struct agent *agent;
    const struct profile *profile; /* NULL: it may not ask */
    struct match match;            /* of `name`, under the present policy */
    enum standing standing;
    struct score score;
    uint32_t bits;           /* paid on its behalf */
    bool out_of_time;        /* it can wait no longer */
    enum verdict lease_fate; /* VERDICT_ALLOWED, unless its lease was refused while it waited */
};

enum need {
    NEED_NOTHING,
    NEED_LEASE,
    NEED_FETCH,
};

enum shortage {
    SHORTAGE_NONE,
    SHORTAGE_AGENT, /* in the agent's bucket */
    SHORTAGE_TOTAL, /* in the daemon's */
    SHORTAGE_ROOM,  /* in the mirror */
};

struct quote {
    uint32_t price;
    uint32_t total_price; /* to the daemon's bucket; 0 when the lease is open already */
    enum shortage shortage;
};

/* Records with one owner. */
struct step {
    const uint8_t *owner;
    const struct record *records;
    size_t count;
    bool mirrored;
};

/* Points into the inquiry, the policy, the mirror and itself: use it at once, and where it is. */
struct decision {
    enum verdict verdict;
    enum rcode rcode;
    enum extended_error extended;
    const char *reason;
    const struct rule *rule; /* the last that applied, or NULL */
    bool approved;           /* an approval applied instead */
    bool authoritative;
    bool new_refusal;        /* a lease was refused now, not by an earlier refusal that stands */
    const struct zone *zone; /* whose SOA a negative answer carries; NULL for our own */
    struct location location;
    struct address bad_address; /* with VERDICT_BAD_ANSWER; length 0 if an alias was the cause */

    const uint8_t *target; /* the name that the chain has reached */
    struct match match;    /* of the target */
    enum need need;
    struct subject subject; /* of a mirrored target */
    struct quote quote;     /* for a lease that the agent does not hold */

    size_t step_count;
    size_t alias_count;
    /* From here on, only what the two counts cover is initialised. */
    struct step steps[2 * CHAIN_LIMIT + 1];
    struct name aliases[CHAIN_LIMIT];
    struct record made[CHAIN_LIMIT + SINKHOLE_ADDRESS_LIMIT];
};

struct engine;

/* Fills in the rest of an inquiry whose query, agent and profile are set, and scores it. */
void inquiry_prepare(struct engine *engine, struct inquiry *inquiry);
struct score_input inquiry_score_input(const struct engine *engine, const struct inquiry *inquiry);
/* After time has passed, or the policy has changed. */
void inquiry_refresh(const struct engine *engine, struct inquiry *inquiry);

void decide(const struct engine *engine, const struct inquiry *inquiry, struct decision *decision);

/* The part of it for a target that is allowed; `grant` is NULL unless an approval is why. */
struct grant;
void decide_mirrored(const struct engine *engine, const struct inquiry *inquiry,
                     const struct grant *grant, struct decision *decision);

void decision_set(struct decision *decision, enum verdict verdict, enum rcode rcode,
                  const char *reason);
/* NXDOMAIN, marked as blocked. */
void decision_block(struct decision *decision, enum verdict verdict, const char *reason);
void decision_fail(struct decision *decision, const char *reason);
void decision_add_step(struct decision *decision, struct step step);

/* Whether a rule, a local name or an approval lets the inquiry's agent have the name. */
bool is_allowed(const struct engine *engine, const struct inquiry *inquiry, const uint8_t *name);
