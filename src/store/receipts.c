#include "receipts.h"

#include <string.h>

struct fact receipt_of(const struct payment *payment)
{
    struct fact fact = {.kind = FACT_RECEIPT,
                        .name = payment->name,
                        .since = payment->time,
                        .until = payment->until,
                        .amount = (int64_t)payment->bits * 2 + payment->opened};
    text_copy(fact.agent, sizeof(fact.agent), payment->agent);
    text_copy(fact.scope, sizeof(fact.scope), payment->upstream);
    text_copy(fact.text, sizeof(fact.text), payment->rule);
    return fact;
}

void receipts_collect(void *journal, const struct fact *fact)
{
    if (strcmp(fact->kind, FACT_RECEIPT) != 0)
        return;
    struct payment *payment = journal_add_payment(journal);
    *payment = (struct payment){.time = fact->since,
                                .name = fact->name,
                                .bits = (uint32_t)(fact->amount / 2),
                                .opened = fact->amount % 2 != 0,
                                .until = fact->until};
    text_copy(payment->agent, sizeof(payment->agent), fact->agent);
    text_copy(payment->upstream, sizeof(payment->upstream), fact->scope);
    text_copy(payment->rule, sizeof(payment->rule), fact->text);
}

/* A commit is logged whole or not at all, and no other is logged after it until this has run. */
static bool find_in_log(const struct journal *journal, struct log *log, int64_t *found)
{
    return database_number(&log->database, found,
                           "SELECT count(*) FROM (SELECT time, agent FROM leases"
                           " ORDER BY id DESC LIMIT %d) WHERE time = %lld AND agent = %Q",
                           (int)journal->payment_count, journal->payments[0].time,
                           journal->payments[0].agent);
}

bool receipts_log(struct journal *journal, struct log *log, int64_t patience)
{
    if (journal->payment_count == 0)
        return true;
    int64_t found = 0;
    if (!log_end(log, log_begin(log, patience) && find_in_log(journal, log, &found) &&
                          (found > 0 || log_insert_payments(log, journal))))
        return false;
    journal_free(journal);
    return true;
}
