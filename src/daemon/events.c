#include "dnsmoat/net/hook.h"

#include "hook_event.h"
#include "internal.h"

static void count_alert(struct events *events, const char *kind)
{
    for (size_t i = 0; i < events->alert_kind_count; i++)
        events->alerts[i].count += strcmp(events->alerts[i].kind, kind) == 0;
}

static void send_to_hook(struct events *events, const struct notice *notice)
{
    if (notice->class == NOTICE_REQUEST &&
        hook_statistics(events->hook).queued >= HOOK_QUEUE_LIMIT / 2) {
        events->requests_shed++;
        return;
    }
    /* A release is urgent too, or a later quarantine could overtake it and seem to be lifted. */
    bool urgent = strcmp(notice->kind, "quarantine") == 0 || strcmp(notice->kind, "release") == 0;
    struct buffer line = {0};
    hook_event_write(notice, &line);
    hook_send(events->hook, buffer_text(&line), urgent);
    buffer_free(&line);
}

void events_publish(struct daemon *daemon, const struct notice *notice)
{
    struct events *events = &daemon->events;
    if (notice->class == NOTICE_ALERT || notice->class == NOTICE_ACTION)
        store_notice(daemon->store, notice);
    if (notice->revised)
        return;
    if (notice->class == NOTICE_ALERT)
        count_alert(events, notice->kind);
    if (notice->class != NOTICE_NEWS && daemon->policy->on_event.text != NULL)
        send_to_hook(events, notice);
    if (notice->class != NOTICE_REQUEST)
        messages_say(&events->messages, notice, clock_now().steady);
}

static void check_log(struct daemon *daemon)
{
    struct store_status status;
    store_status(daemon->store, &status);
    const struct notice *notice = log_loss_check(&daemon->events.log_loss, &status, clock_now());
    if (notice != NULL)
        events_publish(daemon, notice);
}

static void on_tick(void *context)
{
    struct daemon *daemon = context;
    int64_t now = clock_now().steady;
    check_log(daemon);
    messages_summarize(&daemon->events.messages, now);
    timer_set(daemon->events.timer, now + SECOND);
}

void events_start(struct daemon *daemon)
{
    struct events *events = &daemon->events;
    events->alerts[events->alert_kind_count++].kind = LOG_LOSS_KIND;
    for (size_t i = 0; alert_kind_name(i) != NULL && i + 1 < EVENT_ALERT_KIND_LIMIT; i++)
        events->alerts[events->alert_kind_count++].kind = alert_kind_name(i);
    events->hook = hook_create(daemon->hook_process.socket, HOOK_TIMEOUT);
    events_follow_policy(daemon);
    events->timer = timer_new(daemon->loop, on_tick, daemon);
    on_tick(daemon);
}

void events_follow_policy(struct daemon *daemon)
{
    hook_set_program(daemon->events.hook, daemon->policy->on_event.text);
}

void events_stop(struct daemon *daemon)
{
    check_log(daemon);
    messages_summarize(&daemon->events.messages, TIME_NEVER);
}

void events_free(struct events *events)
{
    timer_free(events->timer);
    hook_free(events->hook, HOOK_GRACE);
}

void events_note_commit(struct daemon *daemon, const char *failure)
{
    int64_t now = clock_now().steady;
    int64_t *said_at = &daemon->events.commit_failure_said_at;
    if (failure == NULL || (*said_at != 0 && now - *said_at < MINUTE) || !say_has_room())
        return;
    *said_at = now;
    say(SAY_ERROR, "cannot store changes, so no lease is opened: %s", failure);
}
