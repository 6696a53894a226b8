/*
 * approve, reject and revoke. A ruling for one run goes into its folder. One for all agents, or for
 * a run that has no folder yet, goes into the parent, from which runs inherit it: at their start,
 * and when they are told to. So the parent is changed first, and the runs are listed after that.
 */
#include "rulings.h"

#include <stdlib.h>

#include "../commands.h"
#include "dnsmoat/engine/admin.h"
#include "stored_rulings.h"
#include "survey.h"

/* A change waits for the disk. */
#define CHANGE_PATIENCE (5 * SECOND)

/* A ruling for a run is also in the parent, if it was first given before the run had a folder. */
static bool is_repeated(const struct client_reply *reply, size_t i)
{
    if (i == 0)
        return false;
    char *before = survey_agent_phrase(reply->rows[i - 1].object);
    char *agent = survey_agent_phrase(reply->rows[i].object);
    bool is_same = strcmp(before, agent) == 0;
    free(before);
    free(agent);
    return is_same;
}

void print_ruling(const struct client_reply *reply)
{
    bool is_unchecked = false;
    for (size_t i = 0; i < reply->count; i++) {
        const json_t *row = reply->rows[i].object;
        const char *action = field_text(row, "action");
        is_unchecked = strcmp(action, "revoke") != 0 && field_flag(row, "offline");
        if (is_repeated(reply, i))
            continue;
        const char *verb = strcmp(action, "approve") == 0 ? "approved" : "rejected";
        char time[TIME_TEXT_SIZE];
        char left[UNIT_TEXT_SIZE];
        int64_t until = field_time(row, "until");
        bool falls_short = reply->status != EXIT_DONE && !field_number(row, "in_run") &&
                           strcmp(field_text(row, "agent"), EVERY_AGENT) == 0;
        char *agent =
            falls_short ? memory_text("all but those named below") : survey_agent_phrase(row);
        char *name = field_name_and_ports(row);
        if (strcmp(action, "revoke") == 0)
            print_line("revoked %s for %s", name, agent);
        else if (until == TIME_NEVER)
            print_line("%s %s for %s, forever", verb, name, agent);
        else
            print_line("%s %s for %s until %s (%s)", verb, name, agent, time_format(until, 0, time),
                       distance_from_now(until, left));
        free(name);
        free(agent);
    }
    if (is_unchecked)
        puts("stored with no daemon to check it: a rule that decides the name, such as a deny, "
             "still wins");
}

static bool is_order(const struct order *order, const char *operation)
{
    return strcmp(order->operation, operation) == 0;
}

static void ask(const char *folder, const struct order *order, int64_t patience,
                struct client_reply *reply)
{
    struct client_call call = {.folder = folder, .order = *order};
    client_ask_all(&call, 1, patience);
    *reply = call.reply;
}

/* Whether the folder's own daemon, or else its stored state, has the agent. */
static bool knows_agent(const char *folder, const char *agent)
{
    struct client_reply reply;
    ask(folder, &(struct order){.operation = "requests", .agent = agent}, RUN_PATIENCE, &reply);
    bool knows =
        reply.no_daemon ? stored_agent_is_known(folder, agent) : reply.status != EXIT_USAGE;
    client_reply_free(&reply);
    return knows;
}

/*
 * The parent gets a ruling for a run's name too, if it has an agent of that name or an earlier
 * ruling for it. With no row and no failure, it was for the run alone.
 */
static void deliver_to_parent(const char *folder, const struct order *order,
                              struct client_reply *reply)
{
    struct run_folders folders;
    run_folders_list(&folders, folder, &(struct error){0});
    bool is_run = run_folders_find(&folders, order->agent) != NULL;
    /* A parent that hangs must not keep a revocation from the runs for long. */
    int64_t patience = folders.count > 1 ? CHANGE_PATIENCE : REPLY_PATIENCE;
    run_folders_free(&folders);
    bool revokes = is_order(order, "revoke");
    *reply = (struct client_reply){.status = EXIT_DONE};
    if (is_run && !revokes && !knows_agent(folder, order->agent))
        return;
    ask(folder, order, patience, reply);
    if (!reply->no_daemon)
        return;
    stored_rulings_change(folder, order, true, revokes ? patience : REPLY_PATIENCE, reply);
    if (reply->status != EXIT_DONE || revokes || is_run || strcmp(order->agent, EVERY_AGENT) == 0 ||
        strcmp(order->agent, RUN_AGENT) == 0 || !field_flag(reply->rows[0].object, "offline"))
        return;
    if (agent_name_is_valid(order->agent))
        buffer_format(&reply->message,
                      "check the spelling: no run '%s' is known here, and only a running daemon "
                      "knows which agents there are\n",
                      order->agent);
    else
        buffer_add(&reply->message, "this has no effect if the address belongs to an agent with a "
                                    "name; give the name then\n");
}

/*
 * Each live run gets one order. A finished one is changed on disk, but for an approval for all,
 * which it will inherit. A rejection for all ends the approvals of runs, as of any agent.
 */
static void deliver_to_runs(struct survey *survey, const struct order *order)
{
    bool everyone = strcmp(order->agent, EVERY_AGENT) == 0;
    bool is_inherited = !is_order(order, "revoke") && everyone;
    const struct order inherit = {
        .operation = "inherit", .agent = order->agent, .name = order->name};
    const struct run_folder *only = run_folders_find(&survey->folders, order->agent);
    struct order own = *order;
    if (only != NULL)
        own.agent = run_folder_agent(only);
    for (size_t i = 1; i < survey->folders.count; i++) {
        if (everyone || only == &survey->folders.items[i])
            survey->calls[i].order = is_inherited ? inherit : own;
    }
    survey_ask(survey, CHANGE_PATIENCE);
    if (everyone && is_order(order, "approve"))
        return;
    if (everyone)
        own = (struct order){"revoke", EVERY_AGENT, order->name, .reason = order->reason};
    for (size_t i = 1; i < survey->folders.count; i++) {
        struct client_call *call = &survey->calls[i];
        if (!call->reply.no_daemon || !(everyone || only == &survey->folders.items[i]))
            continue;
        stored_rulings_change(call->folder, &own, !everyone, REPLY_PATIENCE, &call->reply);
        /* It had no copy, or lost one to a rejection, which the parent's row tells of. */
        call->reply.no_daemon = everyone && call->reply.status != EXIT_BROKEN &&
                                (call->reply.status == EXIT_USAGE || is_order(order, "reject"));
        /* Or it has been pruned meanwhile, with whatever it had. */
        call->reply.no_daemon |= everyone && call->reply.outcome == CONTROL_NO_FOLDER;
    }
}

/* "revoked" would pass for the end of an agent's access, which everyone's approval still gives. */
static void warn_if_approved_for_all(const char *folder, struct client_reply *revoked)
{
    const struct order order = {.operation = "grants"};
    const char *name = field_text(revoked->rows[0].object, "name");
    struct client_reply grants;
    ask(folder, &order, RUN_PATIENCE, &grants);
    if (grants.no_daemon)
        stored_rulings_list(folder, &order, true, &grants);
    for (size_t i = 0; i < grants.count && revoked->message.length == 0; i++) {
        const json_t *row = grants.rows[i].object;
        if (strcmp(field_text(row, "name"), name) == 0 &&
            strcmp(field_text(row, "agent"), EVERY_AGENT) == 0)
            buffer_format(&revoked->message,
                          "warning: %s is still approved for all agents; revoke it for all\n",
                          name);
    }
    client_reply_free(&grants);
}

static struct client_reply deliver(const char *folder, const struct order *order)
{
    struct client_reply first;
    struct survey survey;
    deliver_to_parent(folder, order, &first);
    survey_open(&survey, folder);
    survey.calls[0].reply = first;
    bool revokes = is_order(order, "revoke");
    bool everyone = strcmp(order->agent, EVERY_AGENT) == 0;
    if (revokes || !everyone || first.status == EXIT_DONE)
        deliver_to_runs(&survey, order);

    /* Each folder that had nothing to revoke refuses. That is an error only if all do, and one. */
    size_t last_refusal = 0;
    bool is_any_done = false;
    bool is_checked = false;
    for (size_t i = 0; i < survey.folders.count; i++) {
        const struct client_reply *reply = &survey.calls[i].reply;
        is_any_done |= !reply->no_daemon && reply->status == EXIT_DONE;
        is_checked |= i > 0 && !reply->no_daemon && reply->status == EXIT_DONE && reply->count == 0;
        if (!everyone && !reply->no_daemon && reply->status == EXIT_USAGE)
            last_refusal = i;
    }
    for (size_t i = 0; i < survey.folders.count; i++) {
        const struct client_reply *reply = &survey.calls[i].reply;
        if (!reply->no_daemon &&
            !(revokes && reply->status == EXIT_USAGE && (is_any_done || i != last_refusal)))
            survey_merge(&survey.whole, &survey.folders.items[i], i, reply);
    }
    struct client_reply whole = survey_close(&survey);
    /* Live runs have held it against their rules. The line, which --json prints, keeps the field.
     */
    if (is_checked && whole.count > 0)
        json_object_del(whole.rows[0].object, "offline");
    if (revokes && !everyone && whole.status == EXIT_DONE && whole.count > 0)
        warn_if_approved_for_all(folder, &whole);
    return whole;
}

bool read_ports_option(const struct arguments *arguments, struct port_set *ports,
                       struct error *error)
{
    const char *list = NULL;
    for (size_t position = 0; (list = arguments_next(arguments, "ports", &position)) != NULL;) {
        if (!port_set_parse(ports, list, error))
            return false;
    }
    return true;
}

static int run_ruling(const struct arguments *arguments, const char *name, struct port_set ports)
{
    size_t position = 0;
    const char *agent = arguments_next(arguments, "agent", &position);
    bool all = arguments_have(arguments, "all");
    if (agent != NULL && (all || arguments_next(arguments, "agent", &position) != NULL)) {
        say(SAY_ERROR, "give one --agent, or --all");
        return EXIT_USAGE;
    }
    const struct order order = {.operation = arguments->command->name,
                                .agent = agent != NULL ? agent : EVERY_AGENT,
                                .name = name,
                                .ports = ports,
                                .duration = arguments_value(arguments, "for"),
                                .reason = arguments_value(arguments, "reason"),
                                .admits_private = arguments_have(arguments, "private")};
    char *folder = client_folder(arguments);
    if (folder == NULL)
        return EXIT_USAGE;
    struct client_reply reply = deliver(folder, &order);
    int status = client_show(arguments, &reply, print_ruling);
    client_reply_free(&reply);
    free(folder);
    return status;
}

static int run_approve(const struct arguments *arguments)
{
    if (!arguments_have(arguments, "agent") && !arguments_have(arguments, "all")) {
        say(SAY_ERROR, "approve needs --agent AGENT or --all");
        return EXIT_USAGE;
    }
    /* A colon is part of no name, since names are shown with theirs escaped. */
    char *name = memory_text(arguments->operands[0]);
    char *colon = strchr(name, ':');
    bool has_ports = colon != NULL && colon[1 + strspn(colon + 1, "0123456789,")] == '\0';
    if (has_ports)
        *colon = '\0';
    struct port_set ports = {0};
    struct error error;
    int status = EXIT_USAGE;
    if ((!has_ports || port_set_parse(&ports, colon + 1, &error)) &&
        read_ports_option(arguments, &ports, &error))
        status = run_ruling(arguments, name, ports);
    else
        say(SAY_ERROR, "%s", error.text);
    free(name);
    return status;
}

static int run_reject(const struct arguments *arguments)
{
    return run_ruling(arguments, arguments->operands[0], (struct port_set){.count = 0});
}

static int run_revoke(const struct arguments *arguments)
{
    return run_ruling(arguments, arguments->operands[0], (struct port_set){.count = 0});
}

static const struct command_option approve_options[] = {
    {"agent", 0, "AGENT", "for this agent or run, by name or address"},
    {"all", 0, NULL, "for all agents, and all runs now or later"},
    {"for", 0, "TIME", "for this long, or 'forever' (1h)"},
    {"ports", 0, "LIST", "on these ports, such as 22,443 (its rule's, or 80,443)"},
    {"private", 0, NULL, "let the name resolve to private addresses"},
    {0},
};

const struct command approve_command = {
    .name = "approve",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Let an agent resolve one name for a while",
    .details = "Needs --agent or --all. The name goes upstream at once and is not paid for from\n"
               "the leak budget. A name under a deny or sinkhole rule cannot be approved.\n"
               "With no daemon running it is stored unchecked, and such a rule still wins.",
    .options = {approve_options, reason_options, json_options, configuration_options},
    .run = run_approve,
};

static const struct command_option reject_options[] = {
    {"agent", 0, "AGENT", "for this agent only"},
    {"all", 0, NULL, "for all agents (the default)"},
    {"for", 0, "TIME", "for this long (forever)"},
    {0},
};

const struct command reject_command = {
    .name = "reject",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Turn a request down, so that the name stops asking",
    .details = "Ends the name's approvals too. 'revoke' undoes it.",
    .options = {reject_options, reason_options, json_options, configuration_options},
    .run = run_reject,
};

static const struct command_option revoke_options[] = {
    {"agent", 0, "AGENT", "only this agent's"},
    {"all", 0, NULL, "everyone's (the default)"},
    {0},
};

const struct command revoke_command = {
    .name = "revoke",
    .operands = "NAME",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "End the approvals and rejections of a name",
    .details = "Covers the runs in the state folder, finished ones too, and needs no daemon.",
    .options = {revoke_options, reason_options, json_options, configuration_options},
    .run = run_revoke,
};
