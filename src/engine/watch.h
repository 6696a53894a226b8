/* What follows from a query besides its reply: counts, alerts, requests and automatic quarantine.
 */
#pragma once

#include "decide.h"

struct engine;

/* Straight after the query was scored. */
void watch_score(struct engine *engine, const struct inquiry *inquiry);
void watch_outcome(struct engine *engine, const struct inquiry *inquiry,
                   const struct decision *decision);
void watch_payment(struct engine *engine, const struct inquiry *inquiry);

/* A refusal of a lease stands for a few seconds, so that A and AAAA agree. */
void watch_refusal(struct engine *engine, const struct inquiry *inquiry, const uint8_t *name,
                   enum verdict verdict, struct quote quote);
/* VERDICT_ALLOWED when none stands. */
enum verdict watch_standing_refusal(const struct engine *engine, const struct agent *agent,
                                    const uint8_t *name);
