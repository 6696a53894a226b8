#include "live.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "dnsmoat/store/kill_switch.h"

#include "../control/request_words.h"
#include "../control/survey.h"

/* A search for near misses is slow among many rules, so they are rationed and their results kept.
 */
#define INSPECTION_TIME (50 * MILLISECOND)
#define INSPECTION_LIFE MINUTE

enum {
    SHOWN_LIMIT = 200, /* agents, and requests */
    INSPECTION_LIMIT = 10 * SHOWN_LIMIT,
};

struct live {
    const char *folder;
    pthread_mutex_t lock; /* for the two below; never held while a daemon is asked */
    json_t *inspections;  /* by request_key */
    bool had_daemon;
};

struct live *live_create(const char *folder)
{
    struct live *live = memory_zeroed(1, sizeof(*live));
    *live = (struct live){folder, PTHREAD_MUTEX_INITIALIZER, json_object(), false};
    return live;
}

void live_free(struct live *live)
{
    json_decref(live->inspections);
    free(live);
}

/* A daemon that was killed leaves its socket, and so does a run's resolver. */
static const char *daemon_state(struct live *live, const struct client_reply *status)
{
    if (status->outcome == CONTROL_NO_FOLDER)
        return "unused";
    bool is_run = run_folder_is_taken(&(struct run_folder){.path = (char *)live->folder});
    bool has_answered = false;
    for (size_t i = 0; i < status->count; i++)
        has_answered |= !field_number(status->rows[i].object, "in_run");
    char *socket = memory_format("%s/" CONTROL_SOCKET_NAME, live->folder);
    pthread_mutex_lock(&live->lock);
    if (has_answered)
        live->had_daemon = !is_run;
    bool is_missed = live->had_daemon || (!is_run && access(socket, F_OK) == 0);
    pthread_mutex_unlock(&live->lock);
    free(socket);
    return has_answered ? (is_run ? "run" : "up") : is_missed ? "gone" : "none";
}

/* The other agents of a run's configuration can never ask it. */
static bool is_wanted(const json_t *row, const char *agent)
{
    const char *name = field_text(row, "agent");
    return (agent == NULL || strcmp(name, agent) == 0) &&
           (!field_number(row, "in_run") || strcmp(name, field_text(row, "run")) == 0);
}

static void put_status(struct json_writer *json, struct client_reply *status, const char *agent)
{
    static const char *const fields[] = {"-state", "-requests", "place", "agent", NULL};
    client_sort(status, fields);
    size_t agents = 0;
    json_open_array(json, "status");
    for (size_t i = 0; i < status->count; i++) {
        const json_t *row = status->rows[i].object;
        if (strcmp(field_text(row, "kind"), "agent") != 0 ||
            (is_wanted(row, agent) && ++agents <= SHOWN_LIMIT))
            json_put_raw(json, NULL, status->rows[i].line);
    }
    json_close_array(json);
    json_put_integer(json, "agent_count", (int64_t)agents);
}

static json_t *inspect(const json_t *request)
{
    struct client_call call = {.folder = field_text(request, "folder"),
                               .order = {.operation = "inspect",
                                         .agent = field_text(request, "own_agent"),
                                         .name = field_text(request, "name")}};
    client_ask_all(&call, 1, RUN_PATIENCE);
    json_t *found = NULL;
    if (call.reply.status == EXIT_DONE && call.reply.count > 0)
        found = json_pack("{so ss sI}", "warnings", request_warnings(call.reply.rows[0].object),
                          "unicode", field_text(call.reply.rows[0].object, "unicode"), "until",
                          (json_int_t)clock_now().steady + INSPECTION_LIFE);
    client_reply_free(&call.reply);
    return found;
}

/* For the caller to release. NULL if its turn has not come, and it is not to be approved yet. */
static json_t *recall_inspection(struct live *live, const json_t *request, const char *key,
                                 int64_t deadline)
{
    pthread_mutex_lock(&live->lock);
    json_t *known = json_deep_copy(json_object_get(live->inspections, key));
    pthread_mutex_unlock(&live->lock);
    int64_t now = clock_now().steady;
    json_t *fresh = now >= field_number(known, "until") && now < deadline ? inspect(request) : NULL;
    if (fresh == NULL)
        return known;
    json_decref(known);
    pthread_mutex_lock(&live->lock);
    if (json_object_size(live->inspections) >= INSPECTION_LIMIT)
        json_object_clear(live->inspections);
    json_object_set_new(live->inspections, key, json_deep_copy(fresh));
    pthread_mutex_unlock(&live->lock);
    return fresh;
}

static void put_request(struct live *live, struct json_writer *json, const struct client_row *row,
                        int64_t deadline)
{
    char *key = request_key(row->object);
    char *shortfall = request_shortfall(row->object);
    json_t *inspection = recall_inspection(live, row->object, key, deadline);
    const json_t *warnings = json_object_get(inspection, "warnings");
    struct buffer unicode = {0};
    buffer_add_printable(&unicode, field_text(inspection, "unicode"));
    json_open_object(json, NULL);
    json_put_raw(json, "row", row->line);
    json_put_text(json, "key", key);
    json_put_text(json, "cause", request_cause(row->object));
    json_put_text(json, "shortfall", shortfall);
    json_put_bool(json, "inspected", inspection != NULL);
    json_put_text(json, "unicode", buffer_text(&unicode));
    json_open_array(json, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        json_put_text(json, NULL, json_string_value(json_array_get(warnings, i)));
    json_close_array(json);
    json_close_object(json);
    buffer_free(&unicode);
    json_decref(inspection);
    free(shortfall);
    free(key);
}

static void put_requests(struct live *live, struct json_writer *json, struct client_reply *list,
                         const char *agent)
{
    static const char *const fields[] = {"-waits", "first", "agent", "name", NULL};
    size_t waiting = 0;
    for (size_t i = 0; i < list->count; i++) {
        bool waits = field_number(list->rows[i].object, "waiting") > 0;
        json_object_set_new(list->rows[i].object, "waits", json_integer(waits));
        waiting += waits;
    }
    client_sort(list, fields);
    int64_t deadline = clock_now().steady + INSPECTION_TIME;
    size_t count = 0;
    json_open_array(json, "requests");
    for (size_t i = 0; i < list->count; i++) {
        if (is_wanted(list->rows[i].object, agent) && ++count <= SHOWN_LIMIT)
            put_request(live, json, &list->rows[i], deadline);
    }
    json_close_array(json);
    json_put_integer(json, "request_count", (int64_t)count);
    json_put_integer(json, "all_requests", (int64_t)list->count);
    json_put_integer(json, "all_waiting", (int64_t)waiting);
}

/* The state of a folder with nothing alive in it is told in the console's own words. */
static void add_failure(struct buffer *failures, const struct client_reply *reply)
{
    const char *message = buffer_text(&reply->message);
    if (reply->status != EXIT_DONE && !reply->no_daemon && reply->outcome != CONTROL_NO_FOLDER &&
        strstr(buffer_text(failures), message) == NULL)
        buffer_add(failures, message);
}

void live_answer(struct live *live, struct exchange *exchange)
{
    struct json_writer *json = &exchange->json;
    const char *agent = arguments_value(&exchange->query, "agent");
    struct client_reply status = survey_list(live->folder, &(struct order){.operation = "status"});
    struct client_reply requests = {0};
    for (size_t i = 0; i < status.count; i++) {
        if (field_number(status.rows[i].object, "requests") > 0) {
            requests = survey_list(live->folder, &(struct order){.operation = "requests"});
            break;
        }
    }
    struct buffer failures = {0};
    add_failure(&failures, &status);
    add_failure(&failures, &requests);
    json_put_text(json, "folder", live->folder);
    json_put_time(json, "time", clock_now().wall);
    json_put_text(json, "daemon", daemon_state(live, &status));
    json_put_bool(json, "all_stopped", kill_switch_is_on(live->folder));
    json_put_text(json, "failures", buffer_text(&failures));
    put_status(json, &status, agent);
    put_requests(live, json, &requests, agent);
    buffer_free(&failures);
    client_reply_free(&requests);
    client_reply_free(&status);
}
