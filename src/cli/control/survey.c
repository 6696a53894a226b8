#include "survey.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "../run/run.h"
#include "dnsmoat/base/json.h"
#include "dnsmoat/control/client.h"
#include "dnsmoat/store/kill_switch.h"

#define RETRY_PAUSE (20 * MILLISECOND)

void survey_open(struct survey *survey, const char *folder)
{
    struct error error;
    *survey = (struct survey){.whole.status = EXIT_DONE};
    if (!run_folders_list(&survey->folders, folder, &error)) {
        survey->whole.status = EXIT_BROKEN;
        buffer_format(&survey->whole.message, "%s\n", error.text);
    }
    survey->calls = memory_zeroed(survey->folders.count, sizeof(*survey->calls));
    for (size_t i = 0; i < survey->folders.count; i++)
        survey->calls[i] =
            (struct client_call){.folder = survey->folders.items[i].path, .reply.no_daemon = true};
}

struct client_reply survey_close(struct survey *survey)
{
    for (size_t i = 0; i < survey->folders.count; i++)
        client_reply_free(&survey->calls[i].reply);
    free(survey->calls);
    run_folders_free(&survey->folders);
    return survey->whole;
}

static bool is_missing(const char *folder, const char *file)
{
    char *path = memory_format("%s/%s", folder, file);
    bool missing = access(path, F_OK) != 0 && errno == ENOENT;
    free(path);
    return missing;
}

void survey_ask(struct survey *survey, int64_t patience)
{
    size_t total = survey->folders.count;
    struct client_call *asked = memory_zeroed(total, sizeof(*asked));
    size_t count = 0;
    bool has_live_run = false;
    for (size_t i = 0; i < total; i++) {
        struct client_call *call = &survey->calls[i];
        if (call->order.operation == NULL)
            continue;
        client_reply_free(&call->reply);
        call->reply = (struct client_reply){.status = EXIT_BROKEN, .no_daemon = true};
        if (i > 0 && is_missing(call->folder, CONTROL_SOCKET_NAME)) {
            call->order.operation = NULL;
            continue;
        }
        has_live_run |= i > 0;
        asked[count++] = *call;
    }
    client_ask_all(asked, count, has_live_run ? patience : LARGER(patience, REPLY_PATIENCE));
    for (size_t i = 0, next = 0; i < total; i++) {
        struct client_call *call = &survey->calls[i];
        if (call->order.operation == NULL)
            continue;
        call->reply = asked[next++].reply;
        /* A revocation that it may have stored would be refused the second time. */
        bool is_open =
            call->reply.outcome == CONTROL_FAILED || call->reply.outcome == CONTROL_DROPPED;
        bool may_repeat = !is_open || strcmp(call->order.operation, "revoke") != 0;
        call->order.operation = NULL;
        /* It ended while it was being asked. */
        if (i > 0 && may_repeat && call->reply.status == EXIT_BROKEN &&
            is_missing(call->folder, CONTROL_SOCKET_NAME))
            call->reply.no_daemon = true;
    }
    free(asked);
}

/* One that is starting or ending looks for a moment like one whose resolver has died. */
void survey_ask_live(struct survey *survey)
{
    size_t total = survey->folders.count;
    int64_t deadline = clock_now().steady + RUN_PATIENCE;
    const char **operations = (const char **)memory_zeroed(total, sizeof(*operations));
    for (size_t i = 0; i < total; i++)
        operations[i] = survey->calls[i].order.operation;
    for (bool is_first = true, waits = true; waits; is_first = false) {
        if (!is_first)
            usleep(RETRY_PAUSE);
        bool is_last = clock_now().steady >= deadline;
        survey_ask(survey, RUN_PATIENCE);
        waits = false;
        for (size_t i = 0; i < total; i++) {
            struct client_call *call = &survey->calls[i];
            if (operations[i] == NULL || !call->reply.no_daemon ||
                !run_folder_is_taken(&survey->folders.items[i])) {
                operations[i] = NULL;
            } else if (!is_last) {
                call->order.operation = operations[i];
                waits = true;
            } else {
                client_reply_free(&call->reply);
                call->reply =
                    (struct client_reply){.status = EXIT_BROKEN, .outcome = CONTROL_FAILED};
                buffer_add(&call->reply.message,
                           "it is alive but has no resolver, so its command can reach nothing");
            }
        }
    }
    free((void *)operations);
}

/* The daemon's own bytes are kept. In them a bare quote is never part of a string. */
static void merge_row(struct client_reply *whole, const struct run_folder *folder, size_t place,
                      const struct client_row *row)
{
    static const char unnamed[] = "\"agent\":\"" RUN_AGENT "\"";
    struct buffer line = {0};
    const char *rest = row->line;
    const char *agent = place > 0 && !folder->is_named ? strstr(rest, unnamed) : NULL;
    json_t *object = json_copy(row->object);
    if (agent != NULL) {
        buffer_format(&line, "%.*s\"agent\":\"%s\"", (int)(agent - rest), rest, folder->run);
        rest = agent + strlen(unnamed);
        json_object_set_new(object, "agent", json_string(folder->run));
    }
    buffer_append(&line, rest, strlen(rest) - 1);
    struct json_writer json = {.out = &line, .depth = 1, .needs_comma = true};
    json_put_text(&json, "run", place > 0 ? folder->run : NULL);
    buffer_add(&line, "}");
    json_object_set_new(object, "line", json_string(line.data));
    json_object_set_new(object, "run", json_string(folder->run));
    json_object_set_new(object, "place", json_integer((json_int_t)place));
    json_object_set_new(object, "in_run", json_integer(place > 0));
    json_object_set_new(object, "folder", json_string_nocheck(folder->path));
    json_object_set_new(object, "own_agent", json_string(field_text(row->object, "agent")));
    buffer_free(&line);
    whole->rows = memory_grow(whole->rows, &whole->capacity, whole->count + 1, sizeof(*row));
    whole->rows[whole->count++] = (struct client_row){field_text(object, "line"), object};
}

void survey_merge(struct client_reply *whole, const struct run_folder *folder, size_t place,
                  const struct client_reply *part)
{
    for (size_t i = 0; part->status == EXIT_DONE && i < part->count; i++) {
        /* The parent's rulings are listed once, as its own. */
        if (place == 0 || !field_flag(part->rows[i].object, "inherited"))
            merge_row(whole, folder, place, &part->rows[i]);
    }
    whole->is_partial |= part->status == EXIT_DONE;
    whole->status = LARGER(whole->status, part->status);
    for (const char *line = buffer_text(&part->message); *line != '\0';) {
        size_t length = strcspn(line, "\n");
        if (place > 0)
            buffer_format(&whole->message, "%s%s: ", folder->is_named ? "run " : "", folder->run);
        else if (part->outcome == CONTROL_FAILED && run_folder_is_taken(folder))
            buffer_format(&whole->message, "the run in %s: ", folder->path);
        buffer_format(&whole->message, "%.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

void survey_merge_live(struct survey *survey)
{
    bool is_any_live = false;
    for (size_t i = 0; i < survey->folders.count; i++) {
        if (survey->calls[i].reply.no_daemon)
            continue;
        is_any_live = true;
        survey_merge(&survey->whole, &survey->folders.items[i], i, &survey->calls[i].reply);
    }
    if (survey->calls[0].reply.outcome == CONTROL_NO_FOLDER)
        survey->whole.outcome = CONTROL_NO_FOLDER;
    if (is_any_live)
        return;
    survey->whole.no_daemon = survey->whole.status == EXIT_DONE;
    survey_merge(&survey->whole, survey->folders.items, 0, &survey->calls[0].reply);
    if (kill_switch_is_on(survey->folders.items[0].path))
        buffer_add(&survey->whole.message, "all agents are in quarantine, those that start later "
                                           "too; 'dnsmoat release --all' ends it\n");
}

struct client_reply survey_list(const char *folder, const struct order *order)
{
    struct survey survey;
    survey_open(&survey, folder);
    bool everyone = order->agent == NULL || strcmp(order->agent, EVERY_AGENT) == 0;
    const struct run_folder *run =
        everyone ? NULL : run_folders_find(&survey.folders, order->agent);
    survey.calls[0].order = *order;
    for (size_t i = 1; i < survey.folders.count; i++) {
        if (everyone || run == &survey.folders.items[i])
            survey.calls[i].order = (struct order){.operation = order->operation};
    }
    survey_ask_live(&survey);
    struct client_reply *own = &survey.calls[0].reply;
    if (run != NULL && own->status == EXIT_USAGE) {
        /* The folder's daemon has no agent of the run's name. */
        client_reply_free(own);
        *own = (struct client_reply){.status = EXIT_DONE};
    } else if (!everyone && own->no_daemon && survey.folders.count > 1) {
        buffer_format(&own->message, ", and no run '%s' is alive", order->agent);
    }
    survey_merge_live(&survey);
    return survey_close(&survey);
}

char *survey_agent_phrase(const json_t *row)
{
    const char *agent = field_text(row, "agent");
    const char *run = field_text(row, "run");
    if (run[0] == '\0')
        return memory_text(agent_phrase(agent));
    return strcmp(agent, run) == 0 || strcmp(agent, EVERY_AGENT) == 0
               ? memory_text(run)
               : memory_format("%s in %s", agent, run);
}

char *survey_state_flag(const struct arguments *arguments, const char *folder)
{
    bool is_given = false;
    for (const struct command_option *option = configuration_options; option->name != NULL;
         option++)
        is_given |= arguments_have(arguments, option->name);
    return is_given ? command_flag("state", folder) : memory_text("");
}
