/* Changing the state while no daemon runs. The ring is left for the next start. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "dnsmoat/base/clock.h"
#include "facts.h"
#include "log.h"
#include "ring.h"

#define LOG_PATIENCE SECOND

static bool record(struct log *log, const struct journal *journal, const struct notice *notice)
{
    return log_end(log, log_begin(log, LOG_PATIENCE) && log_insert_payments(log, journal) &&
                            (notice == NULL || log_insert_notice(log, notice)));
}

static bool commit(struct facts *facts, struct log *log, const struct journal *journal,
                   const struct notice *notice, struct error *error)
{
    if (!database_may_be_written(&facts->database) || !facts_open(facts) ||
        !facts_commit(facts, journal)) {
        *error = facts->database.error;
        return false;
    }
    /* A quarantine is in force whether or not the log can tell of it. */
    if (!database_may_be_written(&log->database) || !record(log, journal, notice))
        say(SAY_WARNING, "done, but missing from the audit trail: %s", log->database.error.text);
    return true;
}

bool store_commit_offline(const char *folder, const struct journal *journal,
                          const struct notice *notice, bool *busy, struct error *error)
{
    struct folder held;
    struct facts facts;
    struct log log;
    bool taken = folder_take_briefly(&held, folder, busy, error);
    facts_init(&facts, &held);
    log_init(&log, &held);
    bool done = taken && commit(&facts, &log, journal, notice, error);
    log_free(&log);
    facts_free(&facts);
    folder_release(&held);
    return done;
}

bool store_is_state_folder(const char *folder)
{
    static const char *const files[] = {"state.db", RING_FILE};
    bool found = false;
    for (size_t i = 0; i < ARRAY_LENGTH(files) && !found; i++) {
        char *path = memory_format("%s/%s", folder, files[i]);
        found = access(path, F_OK) == 0 || errno == EACCES;
        free(path);
    }
    return found;
}
