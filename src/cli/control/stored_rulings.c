#include "stored_rulings.h"

#include <unistd.h>

#include "dnsmoat/control/rulings.h"
#include "dnsmoat/store/store.h"

/* A daemon that is starting or stopping has the folder and no socket. */
#define BUSY_PAUSE (100 * MILLISECOND)

struct stored {
    struct journal own;
    struct journal inherited;
};

static enum exit_status read_stored(struct stored *stored, const char *folder, bool with_parent,
                                    struct error *error)
{
    char agent[AGENT_NAME_SIZE];
    /* A ruling left in any other folder would look given and never be. */
    if (with_parent && !store_is_state_folder(folder)) {
        error_set(error, "%s is not a state folder: no daemon has run with it", folder);
        return EXIT_USAGE;
    }
    return store_read_grants(folder, &stored->own, error) &&
                   (!with_parent || store_read_inherited(folder, agent, &stored->inherited, error))
               ? EXIT_DONE
               : EXIT_BROKEN;
}

static void finish(struct client_reply *reply, struct stored *stored, const struct error *error)
{
    if (reply->status == EXIT_DONE)
        client_split_rows(reply);
    else
        buffer_add(&reply->message, error->text);
    journal_free(&stored->own);
    journal_free(&stored->inherited);
}

static void put_grants(struct buffer *out, const struct journal *grants, bool rejected,
                       bool are_inherited)
{
    struct json_writer json = {.out = out};
    int64_t wall = clock_now().wall;
    for (size_t i = 0; i < grants->change_count; i++) {
        const struct change *change = &grants->changes[i];
        struct grant_view view = {change->agent,          change->name.wire,
                                  change->grant.approved, change->grant.admits_private,
                                  change->grant.ports,    change->grant.since,
                                  change->grant.until,    change->grant.uid,
                                  change->grant.reason,   are_inherited};
        if (view.approved != rejected && wall < view.until)
            control_put_grant(&json, &view);
    }
}

void stored_rulings_list(const char *folder, const struct order *order, bool with_parent,
                         struct client_reply *reply)
{
    struct stored stored = {0};
    struct error error;
    client_reply_free(reply);
    *reply = (struct client_reply){.status = read_stored(&stored, folder, with_parent, &error)};
    put_grants(&reply->text, &stored.own, order->rejected, false);
    put_grants(&reply->text, &stored.inherited, order->rejected, true);
    finish(reply, &stored, &error);
}

/* What looks like a slip (a wildcard, a port, a path) is a name only if it is listed as one. */
static bool read_name(const struct order *order, const struct journal *grants, struct name *name,
                      struct error *error)
{
    struct pattern pattern;
    bool parsed = pattern_parse(&pattern, order->name, error);
    if (parsed && pattern.scope == SCOPE_EXACT) {
        *name = pattern.name;
        return true;
    }
    for (size_t i = 0; i < grants->change_count; i++) {
        *name = grants->changes[i].name;
        if (control_is_spelling(order->name, name->wire))
            return true;
    }
    return parsed && control_refuse_wildcard(order->name, order->operation, error);
}

static bool read_agent(const char *given, char agent[AGENT_NAME_SIZE], struct error *error)
{
    struct address address;
    if (address_parse(&address, given)) {
        address_format(&address, agent);
        return true;
    }
    text_copy(agent, AGENT_NAME_SIZE, given);
    return strcmp(given, EVERY_AGENT) == 0 || agent_name_is_valid(given) ||
           error_set(error, "'%.100s' is neither an agent's name nor an address", given);
}

static void put_row(struct buffer *out, const struct offline_ruling *given, int64_t until)
{
    char text[NAME_TEXT_SIZE];
    struct json_writer json = {.out = out};
    json_open_object(&json, NULL);
    json_put_text(&json, "action", given->action);
    json_put_text(&json, "agent", given->ruling.agent);
    json_put_text(&json, "name", name_format(given->ruling.name->wire, text));
    if (strcmp(given->action, "revoke") != 0)
        json_put_time(&json, "until", until);
    if (strcmp(given->action, "approve") == 0)
        control_put_ports(&json, "ports", &given->ruling.ports);
    json_put_bool(&json, "offline", true);
    json_close_object(&json);
}

/* False if a daemon has the folder. */
static bool try_change(const char *folder, const struct order *order, bool with_parent,
                       struct client_reply *reply)
{
    struct stored stored = {0};
    struct error error;
    struct name name;
    char agent[AGENT_NAME_SIZE];
    bool approves = strcmp(order->operation, "approve") == 0;
    struct offline_ruling given = {
        order->operation,
        {agent, &name, approves ? APPROVAL_TIME : TIME_NEVER, order->admits_private, order->ports},
        {geteuid(), order->reason},
        clock_now().wall};
    /* Before the read: one that is stopping may be about to store what is to be revoked. */
    if (store_is_state_folder(folder) && store_is_in_use(folder))
        return false;
    client_reply_free(reply);
    *reply = (struct client_reply){.status = read_stored(&stored, folder, with_parent, &error)};
    if (reply->status == EXIT_DONE &&
        !(read_name(order, &stored.own, &name, &error) && read_agent(order->agent, agent, &error) &&
          (order->duration == NULL ||
           ruling_parse_duration(order->duration, &given.ruling.duration, &error))))
        reply->status = EXIT_USAGE;
    bool busy = false;
    if (reply->status == EXIT_DONE) {
        struct journal journal = {0};
        struct notice notice;
        if (!engine_offline_ruling(&given, &stored.own, &journal, &notice, &error))
            reply->status = EXIT_USAGE;
        else if (!store_commit_offline(folder, &journal, &notice, &busy, &error))
            reply->status = EXIT_BROKEN;
        else
            put_row(&reply->text, &given, notice.until);
        if (strcmp(order->operation, "revoke") == 0 && reply->status != EXIT_BROKEN)
            control_tell_of_inherited(&stored.inherited, &name, given.wall,
                                      reply->status == EXIT_DONE ? &reply->message : NULL, &error);
        journal_free(&journal);
    }
    finish(reply, &stored, &error);
    return !busy;
}

void stored_rulings_change(const char *folder, const struct order *order, bool with_parent,
                           int64_t patience, struct client_reply *reply)
{
    int64_t deadline = clock_now().steady + patience;
    while (!try_change(folder, order, with_parent, reply)) {
        client_reply_free(reply);
        if (clock_now().steady >= deadline) {
            *reply = (struct client_reply){.status = EXIT_BROKEN};
            buffer_format(
                &reply->message,
                "a daemon holds %s and has no control socket there; nothing was changed in it",
                folder);
            return;
        }
        usleep(BUSY_PAUSE);
        client_ask(folder, order, reply);
        if (!reply->no_daemon)
            return;
    }
}

struct agent_search {
    const char *agent;
    bool found;
};

static void compare_agent(void *context, const struct change *change)
{
    struct agent_search *search = context;
    search->found |= strcmp(change->agent, search->agent) == 0;
}

bool stored_agent_is_known(const char *folder, const char *agent)
{
    struct agent_search search = {agent, false};
    store_read_state(folder, compare_agent, &search, &(struct error){0});
    return search.found;
}
