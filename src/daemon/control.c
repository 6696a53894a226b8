#include <stdlib.h>

#include "control_message.h"
#include "internal.h"

#define DONE "done"
#define REFUSED "refused" /* wrong input; nothing has changed */
#define FAILED "failed"

struct pending_reply {
    struct list link;
    struct daemon *daemon;
    uint64_t number;
    uint64_t changes;  /* how many must be stored first */
    bool only_audited; /* it has no state to store, just its row in the trail */
    const char *result;
    struct buffer rows;
    struct buffer message;
};

static void send_reply(struct pending_reply *reply)
{
    struct control *socket = reply->daemon->control.socket;
    struct json_writer json = {.out = &reply->rows};
    json_open_object(&json, NULL);
    json_put_text(&json, "result", reply->result);
    if (reply->message.length > 0)
        json_put_text(&json, "message", buffer_text(&reply->message));
    json_close_object(&json);
    if (socket != NULL)
        control_reply(socket, reply->number, reply->rows.data, reply->rows.length);
    list_remove(&reply->link);
    buffer_free(&reply->rows);
    buffer_free(&reply->message);
    free(reply);
}

static void refuse(struct pending_reply *reply, const char *why)
{
    reply->result = REFUSED;
    buffer_add(&reply->message, why);
    send_reply(reply);
}

/* The store writes an action's row ahead of any commit that is queued after it. */
static void hold(struct pending_reply *reply)
{
    struct daemon *daemon = reply->daemon;
    engine_mark_change(daemon->engine);
    reply->changes = engine_changes_made(daemon->engine);
    list_append(&daemon->control.held, &reply->link);
}

static void send_unstored(struct pending_reply *reply, const char *failure)
{
    if (!reply->only_audited) {
        reply->result = FAILED;
        buffer_format(&reply->message,
                      "the change is in force but not stored, so a restart may undo it: %s",
                      failure);
    }
    send_reply(reply);
}

static void send_stored(struct pending_reply *reply)
{
    struct store_status log;
    store_status(reply->daemon->store, &log);
    if (log.failing)
        buffer_format(&reply->message, "warning: this is not in the audit trail yet: %s",
                      log.failure);
    send_reply(reply);
}

void control_desk_settle(struct daemon *daemon)
{
    const char *failure = engine_storage_failure(daemon->engine);
    LIST_EACH (link, &daemon->control.held) {
        struct pending_reply *reply = CONTAINER_OF(link, struct pending_reply, link);
        if (engine_changes_stored(daemon->engine) >= reply->changes)
            send_stored(reply);
        else if (failure != NULL)
            send_unstored(reply, failure);
    }
}

static void on_reloaded(void *context, const struct report *report)
{
    struct pending_reply *reply = context;
    struct json_writer json = {.out = &reply->rows};
    buffer_add(&reply->message, buffer_text(&report->warnings));
    buffer_add(&reply->message, buffer_text(&report->errors));
    if (report->error_count > 0) {
        reply->result = REFUSED;
        buffer_add(&reply->message, "the reload failed; the old policy stays in force\n");
    } else {
        json_open_object(&json, NULL);
        json_put_text(&json, "action", "reload");
        json_put_integer(&json, "warnings", (int64_t)report->warning_count);
        json_close_object(&json);
    }
    reply->only_audited = true;
    if (reply->daemon->stopping)
        send_reply(reply);
    else
        hold(reply);
}

static void carry_out(struct pending_reply *reply, const struct control_message *message, uid_t uid)
{
    struct daemon *daemon = reply->daemon;
    struct moment now = clock_now();
    struct control_call call = {.engine = daemon->engine,
                                .policy = daemon->policy,
                                .store = daemon->store,
                                .domains = daemon->control.domains,
                                .wall = now.wall,
                                .started = daemon->started,
                                .message = message,
                                .actor = {uid, message->reason},
                                .json = {.out = &reply->rows}};
    engine_advance(daemon->engine, now);
    if (message->operation->effect == EFFECT_RELOAD)
        reload_begin(daemon, call.actor, on_reloaded, reply);
    else if (!message->operation->run(&call))
        refuse(reply, call.error.text);
    else if (message->operation->effect == EFFECT_CHANGE)
        hold(reply);
    else
        send_reply(reply);
}

static bool check_whole(const struct control_request *request, struct error *error)
{
    if (request->flaw == CONTROL_TOO_LONG)
        return error_set(error, "the control message is longer than the limit of %d bytes",
                         CONTROL_LINE_LIMIT);
    return request->flaw == CONTROL_WHOLE ||
           error_set(error, "the control message does not end with a line feed");
}

static void on_request(void *context, const struct control_request *request)
{
    struct pending_reply *reply = memory_zeroed(1, sizeof(*reply));
    *reply = (struct pending_reply){.daemon = context, .number = request->number, .result = DONE};
    list_init(&reply->link);
    struct control_message message = {0};
    struct error error;
    if (check_whole(request, &error) &&
        control_message_parse(&message, request->line, request->size, &error))
        carry_out(reply, &message, request->uid);
    else
        refuse(reply, error.text);
    control_message_free(&message);
}

bool control_desk_open(struct daemon *daemon, gid_t group, struct error *error)
{
    struct control_desk *desk = &daemon->control;
    list_init(&desk->held);
    desk->domains = domains_create(error);
    if (desk->domains != NULL)
        desk->socket = control_create(daemon->loop, daemon->policy->state, group,
                                      (struct control_handler){daemon, on_request}, error);
    return desk->socket != NULL;
}

void control_desk_close(struct daemon *daemon)
{
    struct control_desk *desk = &daemon->control;
    if (desk->domains == NULL)
        return;
    LIST_EACH (link, &desk->held)
        send_unstored(CONTAINER_OF(link, struct pending_reply, link), "the daemon is stopping");
    control_free(desk->socket);
    domains_free(desk->domains);
    *desk = (struct control_desk){0};
}
