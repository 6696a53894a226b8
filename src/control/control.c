#include "dnsmoat/control/control.h"

#include <stdlib.h>

#include "dnsmoat/base/list.h"
#include "dnsmoat/control/client.h"
#include "dnsmoat/dns/domain.h"
#include "inheritance.h"
#include "listener.h"
#include "operations.h"

#define DONE "done"
#define REFUSED "refused" /* wrong input; nothing has changed */
#define FAILED "failed"

struct control {
    struct control_setup setup;
    struct control_listener *listener;
    struct domains *domains;
    struct inheritance inheritance;
    struct list reloading;  /* replies that wait for a reload */
    struct list committing; /* and for the disk or the relay, oldest first */
    struct list inspecting; /* and for their turn to go through the rules */
    struct timer *inspection_timer;
    uint64_t cuts_confirmed;
};

struct control_reply {
    struct list link;
    struct control *control;
    uint64_t number;
    uint64_t changes;  /* how many must be stored first */
    uint64_t cuts;     /* and what the relay must have confirmed */
    bool only_audited; /* it has no state to store, just its row in the audit trail */
    struct inspection *inspection;
    const char *result;
    struct buffer rows;
    struct buffer message;
};

static void free_reply(struct control_reply *reply)
{
    list_remove(&reply->link);
    inspection_free(reply->inspection);
    buffer_free(&reply->rows);
    buffer_free(&reply->message);
    free(reply);
}

static void send_reply(struct control_reply *reply)
{
    struct json_writer json = {.out = &reply->rows};
    json_open_object(&json, NULL);
    json_put_text(&json, "result", reply->result);
    if (reply->message.length > 0)
        json_put_text(&json, "message", buffer_text(&reply->message));
    json_close_object(&json);
    control_listener_reply(reply->control->listener, reply->number, reply->rows.data,
                           reply->rows.length);
    free_reply(reply);
}

static void refuse(struct control_reply *reply, const char *why)
{
    reply->result = REFUSED;
    buffer_add(&reply->message, why);
    send_reply(reply);
}

/* The store writes an action's row ahead of any commit that is queued after it. */
static void await_commit(struct control_reply *reply)
{
    struct control *control = reply->control;
    engine_mark_change(control->setup.engine);
    reply->changes = engine_changes_made(control->setup.engine);
    list_remove(&reply->link);
    list_append(&control->committing, &reply->link);
}

static void send_unstored(struct control_reply *reply, const char *failure)
{
    if (!reply->only_audited) {
        reply->result = FAILED;
        buffer_format(&reply->message,
                      "the change is in force but not stored, so a restart may undo it: %s",
                      failure);
    }
    send_reply(reply);
}

static void send_stored(struct control_reply *reply, const char *if_log_fails)
{
    struct store_status log;
    store_status(reply->control->setup.store, &log);
    if (log.failing && reply->changes > 0)
        buffer_format(&reply->message, "warning: %s: %s", if_log_fails, log.failure);
    send_reply(reply);
}

void control_committed(struct control *control)
{
    const char *failure = engine_storage_failure(control->setup.engine);
    LIST_EACH (link, &control->committing) {
        struct control_reply *reply = CONTAINER_OF(link, struct control_reply, link);
        if (reply->cuts > control->cuts_confirmed)
            continue;
        if (engine_changes_stored(control->setup.engine) >= reply->changes)
            send_stored(reply, "this is not in the audit trail yet");
        else if (failure != NULL)
            send_unstored(reply, failure);
    }
}

/* No cut is waited for: the relay has ended, or it hangs and dies with the daemon. */
void control_last_committed(struct control *control, const char *failure)
{
    char *cause = failure != NULL ? memory_format(CONTROL_STOPPING ": %s", failure) : NULL;
    LIST_EACH (link, &control->committing) {
        struct control_reply *reply = CONTAINER_OF(link, struct control_reply, link);
        if (cause == NULL)
            send_stored(reply, "the daemon has stopped, so the audit trail may never have this");
        else
            send_unstored(reply, cause);
    }
    free(cause);
}

void control_cuts_confirmed(struct control *control, uint64_t number)
{
    control->cuts_confirmed = number;
    control_committed(control);
}

/* Nothing is stored for it, so the reply waits for no disk. */
static void await_cuts(struct control_reply *reply)
{
    reply->only_audited = true;
    list_append(&reply->control->committing, &reply->link);
    control_committed(reply->control);
}

void control_reloaded(struct control_reply *reply, const struct report *report)
{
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
    await_commit(reply);
}

static void go_on_inspecting(void *context)
{
    struct control *control = context;
    struct control_reply *reply =
        CONTAINER_OF(control->inspecting.next, struct control_reply, link);
    if (inspection_step(reply->inspection, control->setup.policy, clock_now().wall))
        send_reply(reply);
    if (!list_is_empty(&control->inspecting))
        timer_set(control->inspection_timer, clock_now().steady + 1);
}

static void await_inspection(struct control_reply *reply, struct inspection *inspection)
{
    struct control *control = reply->control;
    bool is_first = list_is_empty(&control->inspecting);
    reply->inspection = inspection;
    list_append(&control->inspecting, &reply->link);
    if (is_first)
        go_on_inspecting(control);
}

static void carry_out(struct control_reply *reply, const struct control_message *message, uid_t uid)
{
    const struct control_setup *setup = &reply->control->setup;
    struct moment now = clock_now();
    struct control_call call = {.engine = setup->engine,
                                .policy = setup->policy,
                                .store = setup->store,
                                .egress = setup->egress,
                                .domains = reply->control->domains,
                                .wall = now.wall,
                                .started = setup->started,
                                .message = message,
                                .actor = {uid, message->reason},
                                .json = {.out = &reply->rows},
                                .warnings = &reply->message};
    engine_advance(setup->engine, now);
    unsigned effects = message->operation->effects;
    if ((effects & EFFECT_RELOAD) != 0) {
        list_append(&reply->control->reloading, &reply->link);
        setup->reload(setup->context, call.actor, reply);
        return;
    }
    if ((effects & EFFECT_FOLLOW) != 0)
        setup->check_stops(setup->context);
    if (!message->operation->run(&call)) {
        refuse(reply, call.error.text);
        return;
    }
    if ((effects & EFFECT_SWITCH) != 0 && strcmp(message->agent, EVERY_AGENT) == 0 &&
        !setup->pass_on(setup->context, &call.error))
        buffer_format(&reply->message, "warning: the runs in the folder were not told: %s\n",
                      call.error.text);
    if ((effects & EFFECT_CUT) != 0)
        reply->cuts = setup->confirm_cuts(setup->context);
    if ((effects & EFFECT_CHANGE) != 0)
        await_commit(reply);
    else if ((effects & EFFECT_CUT) != 0)
        await_cuts(reply);
    else if (call.inspection != NULL)
        await_inspection(reply, call.inspection);
    else
        send_reply(reply);
}

/*
 * A client that has ended may have been in a sandbox. Its order to stop is still carried out, since
 * one that gave up on a daemon that hung has told the operator that the order stands.
 */
static bool may_ask(enum process_place place, const char *operation, struct error *error)
{
    static const char *const stopping[] = {"quarantine", "follow", "reject", "revoke", "inherit"};
    bool may = place == PROCESS_FREE;
    for (size_t i = 0; place == PROCESS_GONE && i < ARRAY_LENGTH(stopping); i++)
        may |= strcmp(operation, stopping[i]) == 0;
    if (may)
        return true;
    error_set(error, "'%s' was refused: the client %s", operation,
              place == PROCESS_GONE ? "did not wait for its reply" : "is in the sandbox of a run");
    say(SAY_WARNING, "%s", error->text);
    return false;
}

static void on_request(void *context, const struct control_request *request)
{
    struct control_reply *reply = memory_zeroed(1, sizeof(*reply));
    *reply = (struct control_reply){.control = context, .number = request->number, .result = DONE};
    list_init(&reply->link);
    struct control_message message = {0};
    struct error error;
    if (request->flaw == CONTROL_TOO_LONG)
        error_set(&error, "the control message is longer than the limit of %d bytes",
                  CONTROL_LINE_LIMIT);
    else if (request->flaw == CONTROL_UNTERMINATED)
        error_set(&error, "the control message does not end with a line feed");
    if (request->flaw == CONTROL_WHOLE &&
        control_message_parse(&message, request->line, request->size, &error) &&
        may_ask(request->place, message.operation->name, &error))
        carry_out(reply, &message, request->uid);
    else
        refuse(reply, error.text);
    control_message_free(&message);
}

struct control *control_create(struct control_setup setup, struct error *error)
{
    struct control *control = memory_zeroed(1, sizeof(*control));
    *control = (struct control){.setup = setup, .domains = domains_create(error)};
    list_init(&control->reloading);
    list_init(&control->committing);
    list_init(&control->inspecting);
    control->inspection_timer = timer_new(setup.loop, go_on_inspecting, control);
    if (control->domains != NULL)
        control->listener =
            control_listener_create(setup.loop, setup.policy->state, setup.group,
                                    (struct control_handler){control, on_request}, error);
    if (control->listener != NULL) {
        /* Only now: a ruling that is stored after this look finds the socket to tell. */
        inheritance_init(&control->inheritance, setup.loop, setup.engine, setup.policy->state);
        return control;
    }
    control_free(control);
    return NULL;
}

void control_close(struct control *control)
{
    if (control == NULL)
        return;
    control_listener_close(control->listener);
    /* Neither kind has changed anything yet. */
    list_move_all(&control->reloading, &control->inspecting);
    LIST_EACH (link, &control->reloading) {
        struct control_reply *reply = CONTAINER_OF(link, struct control_reply, link);
        control_listener_reply(control->listener, reply->number, CONTROL_NOT_TAKEN,
                               strlen(CONTROL_NOT_TAKEN));
        free_reply(reply);
    }
}

void control_free(struct control *control)
{
    if (control == NULL)
        return;
    timer_free(control->inspection_timer);
    control_listener_free(control->listener);
    inheritance_free(&control->inheritance);
    domains_free(control->domains);
    free(control);
}

void control_set_policy(struct control *control, const struct policy *policy)
{
    control->setup.policy = policy;
    LIST_EACH (link, &control->inspecting)
        inspection_rewind(CONTAINER_OF(link, struct control_reply, link)->inspection);
}
