#include "internal.h"

static void say_notice(const struct notice *notice)
{
    char name[NAME_TEXT_SIZE];
    struct buffer line = {0};
    buffer_format(&line, "%s%s", notice->class == NOTICE_ALERT ? "alert " : "", notice->kind);
    if (notice->name.length > 0)
        buffer_format(&line, " %s", name_format(notice->name.wire, name));
    if (strcmp(notice->agent, EVERY_AGENT) == 0)
        buffer_add(&line, " (all agents)");
    else if (notice->agent[0] != '\0')
        buffer_format(&line, " (agent %s)", notice->agent);
    if (notice->text[0] != '\0')
        buffer_format(&line, ": %s", notice->text);
    say(notice->class == NOTICE_ALERT ? SAY_WARNING : SAY_INFO, "%s", buffer_text(&line));
    buffer_free(&line);
}

void events_publish(struct daemon *daemon, const struct notice *notice)
{
    if (notice->class == NOTICE_REQUEST || notice->revised)
        return;
    store_notice(daemon->store, notice);
    say_notice(notice);
}

void events_note_commit(struct daemon *daemon, const char *failure)
{
    int64_t now = clock_now().steady;
    int64_t *said_at = &daemon->events.commit_failure_said_at;
    if (failure == NULL || (*said_at != 0 && now - *said_at < MINUTE))
        return;
    *said_at = now;
    say(SAY_ERROR, "cannot store changes, so no lease is opened: %s", failure);
}
