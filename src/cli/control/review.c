#include <stdlib.h>

#include "../commands.h"
#include "dnsmoat/engine/admin.h"
#include "kept_rules.h"
#include "request_words.h"
#include "rulings.h"
#include "stored_rulings.h"
#include "survey.h"
#include "terminal.h"

/* Keys pressed before a request is on the screen, or still repeating, were not meant for it. */
#define SETTLING_TIME (250 * MILLISECOND)
#define POLL_TIME (300 * MILLISECOND)

struct review {
    const struct arguments *arguments;
    const char *folder;
    const char *duration;
    struct port_set ports; /* of --ports; with none, each request's own */
    char *kept_file;       /* the real path of --keep, or NULL */
    bool stays_open;
    struct terminal terminal;
    struct client_reply list;
    struct buffer told; /* the last listing's message */
    json_t *silent;     /* a set of the runs that did not answer */
    json_t *shown;      /* for each request_key, whether a connection has waited ever since */
    size_t shown_count;
    size_t approved;
    size_t rejected;
    size_t skipped;
    bool has_runs;
    bool ruled_for_a_run; /* with the last key */
    bool over;
    int status;
};

static void print_request(const json_t *request, size_t place, size_t count)
{
    char first[UNIT_TEXT_SIZE];
    char last[UNIT_TEXT_SIZE];
    const char *evidence = field_text(request, "evidence");
    print_line("[%zu/%zu] %s", place, count, field_text(request, "name"));
    long long waiting = field_number(request, "waiting");
    if (waiting > 0)
        print_line("  WAITING  %lld connection%s, for another %s", waiting, waiting > 1 ? "s" : "",
                   distance_from_now(field_time(request, "waiting_until"), last));
    print_line("  agent    %s", field_text(request, "agent"));
    struct port_set ports = field_ports(request, "ports");
    char text[PORT_SET_TEXT_SIZE];
    if (ports.count > 0)
        print_line("  ports    %s", port_set_format(&ports, text));
    print_line("  count    %lld, first %s ago, last %s ago", field_number(request, "count"),
               distance_from_now(field_time(request, "first"), first),
               distance_from_now(field_time(request, "last"), last));
    print_line("  why      %s", request_cause(request));
    char *shortfall = request_shortfall(request);
    if (shortfall != NULL)
        print_line("  types    %s", shortfall);
    free(shortfall);
    print_line("  score    %lld%s%s", field_number(request, "score"),
               evidence[0] != '\0' ? ": " : "", evidence);
    print_line("  leak     the name itself would carry out %lld bytes",
               (field_number(request, "bits") + 7) / 8);
    if (field_text(request, "unicode")[0] != '\0')
        print_line("  unicode  %s", field_text(request, "unicode"));
    json_t *warnings = request_warnings(request);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        print_line("  WARNING  %s", json_string_value(json_array_get(warnings, i)));
    json_decref(warnings);
}

static bool is_from_a_run(const json_t *request)
{
    return field_number(request, "place") > 0 ||
           strcmp(field_text(request, "own_agent"), RUN_AGENT) == 0;
}

/*
 * Asks the folder that a request came from. A refusal concerns one request, and any other trouble
 * that folder. Runs come and go, so among them a ruling is stored for one that has just ended.
 */
static bool ask(struct review *review, const json_t *request, const struct order *order,
                struct client_reply *reply)
{
    struct run_folder folder = {.path = (char *)field_text(request, "folder")};
    text_copy(folder.run, sizeof(folder.run), field_text(request, "run"));
    folder.is_named = strcmp(folder.run, field_text(request, "own_agent")) == 0;
    struct client_reply part;
    client_ask(folder.path, order, &part);
    *reply = (struct client_reply){.status = EXIT_DONE};
    bool is_run = is_from_a_run(request) || review->has_runs;
    if (part.no_daemon && is_run && order->agent != NULL &&
        strcmp(order->operation, "inspect") != 0)
        stored_rulings_change(folder.path, order, false, REPLY_PATIENCE, &part);
    if (!part.no_daemon || !is_run)
        survey_merge(reply, &folder, (size_t)field_number(request, "place"), &part);
    client_reply_free(&part);
    fflush(stdout);
    if (client_tell(reply) == EXIT_BROKEN) {
        review->status = EXIT_BROKEN;
        review->over = !is_run;
        json_object_set_new(review->silent, folder.run, json_true());
    }
    return reply->status == EXIT_DONE;
}

static struct port_set ports_to_approve(const struct review *review, const json_t *request)
{
    return review->ports.count > 0 ? review->ports : field_ports(request, "offered_ports");
}

static bool rule_on(struct review *review, const json_t *request, bool approved)
{
    struct order order = {.operation = approved ? "approve" : "reject",
                          .agent = field_text(request, "own_agent"),
                          .name = field_text(request, "name"),
                          .duration = approved ? review->duration : NULL,
                          .reason = arguments_value(review->arguments, "reason")};
    if (approved) {
        order.ports = ports_to_approve(review, request);
        order.admits_private = field_flag(request, "private");
    }
    struct client_reply reply;
    bool done = ask(review, request, &order, &reply);
    if (done)
        print_ruling(&reply);
    client_reply_free(&reply);
    return done;
}

/* The approval lets a waiting connection through at once, and the rule takes over from it. */
static bool keep(struct review *review, const json_t *request, const char *line)
{
    struct error error;
    if (!rule_on(review, request, true))
        return false;
    fflush(stdout);
    if (!kept_rules_add(review->kept_file, line, &error)) {
        say(SAY_ERROR, "the approval was not kept: %s", error.text);
        review->status = EXIT_BROKEN;
        return true;
    }
    print_line("added to %s: %s", review->kept_file, line);
    struct client_reply reads;
    struct client_reply reloaded = {0};
    ask(review, request, &(struct order){"reads", .file = review->kept_file}, &reads);
    if (reads.count > 0 && field_flag(reads.rows[0].object, "reads"))
        ask(review, request, &(struct order){"reload", .reason = "review --keep"}, &reloaded);
    else if (reads.count > 0)
        say(SAY_WARNING,
            "the policy of %s does not read that file, so the line has no effect yet; give the "
            "file to --rules, or name it in a 'rules' line",
            field_text(request, "agent"));
    else if (reads.status == EXIT_DONE)
        say(SAY_INFO, "that run has ended; the line counts for runs that get the file by --rules "
                      "or a 'rules' line");
    client_reply_free(&reads);
    client_reply_free(&reloaded);
    return true;
}

/* Those for which a connection waits come first. A message that stays the same is told once. */
static void list_requests(struct review *review)
{
    static const char *const fields[] = {"-waits", "in_run", "first", "agent", "name", NULL};
    const struct order order = {.operation = "requests",
                                .agent = arguments_value(review->arguments, "agent")};
    struct client_reply *list = &review->list;
    client_reply_free(list);
    *list = survey_list(review->folder, &order);
    json_t *shown = json_object();
    for (size_t i = 0; i < list->count; i++) {
        json_t *row = list->rows[i].object;
        bool waits = field_number(row, "waiting") > 0;
        json_object_set_new(row, "waits", json_integer(waits));
        review->has_runs |= field_number(row, "place") > 0;
        /* One that was skipped comes again when a new connection waits for it. */
        char *key = request_key(row);
        const json_t *waited = json_object_get(review->shown, key);
        if (waited != NULL && (!waits || json_is_true(waited)))
            json_object_set_new(shown, key, json_boolean(waits));
        else
            json_object_set_new(row, "is_new", json_true());
        free(key);
    }
    json_decref(review->shown);
    review->shown = shown;
    client_sort(list, fields);
}

static void tell_of_listing(struct review *review)
{
    fflush(stdout);
    if (strcmp(buffer_text(&review->told), buffer_text(&review->list.message)) != 0)
        client_tell(&review->list);
    buffer_clear(&review->told);
    buffer_add(&review->told, buffer_text(&review->list.message));
    if (review->list.status != EXIT_DONE && !review->stays_open)
        review->status = (int)review->list.status;
}

static size_t count_new(const struct review *review, bool only_waiting)
{
    size_t count = 0;
    for (size_t i = 0; i < review->list.count; i++) {
        const json_t *row = review->list.rows[i].object;
        count += field_flag(row, "is_new") && (!only_waiting || field_number(row, "waits"));
    }
    return count;
}

/* The request on the screen stays there whatever happens, so that no key can land on another. */
static int read_choice(struct review *review, const json_t *request, bool may_keep)
{
    struct port_set ports = ports_to_approve(review, request);
    char text[PORT_SET_TEXT_SIZE];
    size_t others = count_new(review, true);
    for (int key = KEY_NONE; key != KEY_END;) {
        if (key == KEY_NONE)
            printf("\r[a]pprove (%s%s%s%s), %s[r]eject, [s]kip, [q]uit? ", review->duration,
                   ports.count > 0 ? ", ports " : "", port_set_format(&ports, text),
                   field_flag(request, "private") ? ", PRIVATE addresses" : "",
                   may_keep ? "[k]eep, " : "");
        key = terminal_key(&review->terminal, review->stays_open ? POLL_TIME : TIME_NEVER);
        if (key > 0 && strchr(may_keep ? "arsqk" : "arsq", key) != NULL) {
            printf("%c\n", key);
            return key;
        }
        if (key != KEY_TIMEOUT)
            continue;
        list_requests(review);
        size_t waiting = count_new(review, true);
        if (waiting > others) {
            printf("\n  (connections wait for %zu more request%s after this one)\n", waiting,
                   waiting > 1 ? "s" : "");
            key = KEY_NONE;
        }
        others = waiting;
    }
    puts("q");
    return 'q';
}

static void decide(struct review *review, const json_t *request)
{
    char *line = review->kept_file != NULL ? kept_rules_line(request) : NULL;
    if (line != NULL)
        print_line("  keep     would add the rule: %s", line);
    int key = read_choice(review, request, line != NULL);
    review->ruled_for_a_run = key != 's' && is_from_a_run(request);
    if (key == 'a')
        review->approved += rule_on(review, request, true);
    else if (key == 'k')
        review->approved += keep(review, request, line);
    else if (key == 'r')
        review->rejected += rule_on(review, request, false);
    else if (key == 's')
        review->skipped++;
    else
        review->over = true;
    puts("");
    free(line);
}

/* The reply has no row if the request has been settled meanwhile. */
static bool inspect(struct review *review, const json_t *listed, struct client_reply *reply)
{
    const struct order order = {.operation = "inspect",
                                .agent = field_text(listed, "own_agent"),
                                .name = field_text(listed, "name")};
    *reply = (struct client_reply){0};
    return json_object_get(review->silent, field_text(listed, "run")) == NULL &&
           ask(review, listed, &order, reply) && reply->count > 0;
}

/* False if all have been shown. */
static bool review_next(struct review *review)
{
    size_t i = 0;
    while (i < review->list.count && !field_flag(review->list.rows[i].object, "is_new"))
        i++;
    if (i == review->list.count)
        return false;
    json_t *listed = review->list.rows[i].object;
    size_t total = review->shown_count + count_new(review, false);
    char *key = request_key(listed);
    json_object_set_new(review->shown, key, json_boolean(field_number(listed, "waits")));
    json_object_del(listed, "is_new");
    free(key);
    struct client_reply reply;
    if (inspect(review, listed, &reply)) {
        review->over = !terminal_settle(&review->terminal, SETTLING_TIME);
        if (!review->over) {
            print_request(reply.rows[0].object, ++review->shown_count, total);
            decide(review, reply.rows[0].object);
        }
    }
    client_reply_free(&reply);
    return true;
}

static void review_in_terminal(struct review *review)
{
    for (bool was_idle = false; !review->over;) {
        bool is_idle = !review_next(review);
        if (is_idle && !review->stays_open)
            break;
        if (is_idle && !was_idle)
            puts("watching for requests; q quits");
        was_idle = is_idle;
        int key = is_idle ? terminal_key(&review->terminal, POLL_TIME) : KEY_NONE;
        review->over |= key == 'q' || key == KEY_END;
        if (review->over)
            break;
        list_requests(review);
        /* A run that ends once it has its ruling is no failure. */
        if (review->stays_open || !review->list.no_daemon || !review->ruled_for_a_run)
            tell_of_listing(review);
        if (review->list.status == EXIT_DONE)
            json_object_clear(review->silent);
    }
    if (review->shown_count > 0)
        printf("%zu approved, %zu rejected, %zu skipped\n", review->approved, review->rejected,
               review->skipped);
    else if (!review->stays_open)
        puts(review->status == EXIT_DONE ? "no requests are waiting"
                                         : "no requests are waiting in those that answered");
}

static void review_as_json(struct review *review)
{
    for (size_t i = 0; i < review->list.count && !review->over; i++) {
        struct client_reply reply;
        if (inspect(review, review->list.rows[i].object, &reply))
            puts(reply.rows[0].line);
        client_reply_free(&reply);
    }
}

static void review_folder(struct review *review)
{
    bool as_json = arguments_have(review->arguments, "json");
    bool has_terminal = !as_json && terminal_open(&review->terminal, false);
    list_requests(review);
    /* It may be opened before the first run, but wrong input will not come right by waiting. */
    review->stays_open = has_terminal && !arguments_have(review->arguments, "once") &&
                         review->list.status != EXIT_USAGE;
    tell_of_listing(review);
    if (has_terminal && (review->list.is_partial || review->stays_open)) {
        review_in_terminal(review);
    } else if (as_json) {
        review_as_json(review);
    } else if (review->list.is_partial) {
        say(SAY_ERROR, "review needs a terminal; in a script use requests, approve and reject");
        review->status = EXIT_USAGE;
    }
    if (has_terminal)
        terminal_close(&review->terminal);
}

static bool read_options(struct review *review, struct error *error)
{
    const struct arguments *arguments = review->arguments;
    const char *kept = arguments_value(arguments, "keep");
    review->duration = arguments_have(arguments, "for") ? arguments_value(arguments, "for") : "1h";
    if (kept != NULL && (arguments_have(arguments, "json") || arguments_have(arguments, "ports")))
        return error_set(error, "--keep goes with neither --json nor --ports");
    return ruling_parse_duration(review->duration, &(int64_t){0}, error) &&
           read_ports_option(arguments, &review->ports, error) &&
           reason_check(arguments_value(arguments, "reason"), error) &&
           (kept == NULL || (review->kept_file = kept_rules_prepare(kept, error)) != NULL);
}

static int run_review(const struct arguments *arguments)
{
    struct review review = {.arguments = arguments};
    struct error error;
    if (!read_options(&review, &error)) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_USAGE;
    }
    char *folder = client_folder(arguments);
    review.folder = folder;
    review.silent = json_object();
    review.status = folder != NULL ? EXIT_DONE : EXIT_USAGE;
    if (folder != NULL)
        review_folder(&review);
    client_reply_free(&review.list);
    buffer_free(&review.told);
    json_decref(review.silent);
    json_decref(review.shown);
    free(review.kept_file);
    free(folder);
    return review.status;
}

static const struct command_option review_options[] = {
    {"agent", 0, "AGENT", "only this agent's requests"},
    {"for", 0, "TIME", "how long approvals last, or 'forever' (1h)"},
    {"ports", 0, "LIST", "the ports that approvals have (those that each request needs)"},
    {"keep", 0, "FILE", "offer to keep an approval for good, as a rule in this file"},
    {"once", 0, NULL, "end when no request is left"},
    {0},
};

const struct command review_command = {
    .name = "review",
    .summary = "Decide requests as they arrive, one key each",
    .details = "a approves and r rejects, both for the agent that asked; s skips; q quits.\n"
               "With --keep, k approves, adds the rule to the file and reloads.\n"
               "With --json it prints each request with its warnings, and decides nothing.",
    .options = {review_options, reason_options, json_options, configuration_options},
    .run = run_review,
};
