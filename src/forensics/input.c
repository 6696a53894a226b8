#include "input.h"

#include <stdlib.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/paths.h"
#include "readers/source.h"

const struct command_option input_options[] = {
    {"state", 0, "DIR", "the state folder to read when no SOURCE is given"},
    {"json", 0, NULL, "print one JSON object a line"},
    {0},
};

static const struct source_kind *const kinds[] = {&own_log_source};

/* A source, with the row and the entry that it would give next. */
struct feed {
    struct source *source;
    char *path;
    const struct log_row *row;
    const struct log_entry *entry;
    bool rows_ended;
    bool entries_ended[LOG_TABLE_COUNT];
};

struct input {
    struct filter filter;
    struct feed *feeds;
    size_t count;
};

static bool add_source(struct input *input, const char *path, struct error *error)
{
    size_t kind = 0;
    while (kind + 1 < ARRAY_LENGTH(kinds) && !kinds[kind]->recognises(path))
        kind++;
    struct source *source = kinds[kind]->open(path, error);
    if (source != NULL)
        input->feeds[input->count++] = (struct feed){.source = source, .path = memory_text(path)};
    return source != NULL;
}

static bool add_default_source(struct input *input, struct error *error)
{
    char *folder = path_default_state();
    struct error why = {"there is no default state folder"};
    bool added = folder != NULL && add_source(input, folder, &why);
    free(folder);
    return added || error_set(error, "%s; name a SOURCE, or give --state", why.text);
}

static bool add_sources(struct input *input, const struct arguments *arguments, struct error *error)
{
    const char *state = arguments_value(arguments, "state");
    input->feeds = memory_zeroed(arguments->operand_count + 1, sizeof(*input->feeds));
    if (arguments->operand_count == 0)
        return state != NULL ? add_source(input, state, error) : add_default_source(input, error);
    if (state != NULL)
        return error_set(error, "give either --state or a SOURCE, not both");
    bool good = true;
    for (size_t i = 0; good && i < arguments->operand_count; i++)
        good = add_source(input, arguments->operands[i], error);
    return good;
}

int input_run(const struct arguments *arguments, input_function *use)
{
    struct input input = {0};
    struct error error;
    int status = EXIT_USAGE;
    if (filter_parse(&input.filter, arguments, clock_now().wall, &error) &&
        add_sources(&input, arguments, &error))
        status = use(&input, arguments);
    else
        say(SAY_ERROR, "%s", error.text);
    for (struct feed *feed = input.feeds; feed != NULL && feed < input.feeds + input.count;
         feed++) {
        const char *failure = feed->source->kind->failure(feed->source);
        if (failure != NULL) {
            say(SAY_ERROR, "%s; the result is incomplete", failure);
            status = EXIT_USAGE;
        }
        feed->source->kind->close(feed->source);
        free(feed->path);
    }
    free(input.feeds);
    filter_free(&input.filter);
    return status;
}

static const struct log_row *peek_row(const struct filter *filter, struct feed *feed)
{
    while (feed->row == NULL && !feed->rows_ended) {
        const struct log_row *row = feed->source->kind->next_row(feed->source);
        feed->rows_ended = row == NULL;
        if (row != NULL && filter_passes_row(filter, row))
            feed->row = row;
    }
    return feed->row;
}

const struct log_row *input_next_row(struct input *input)
{
    struct feed *first = NULL;
    for (struct feed *feed = input->feeds; feed < input->feeds + input->count; feed++) {
        const struct log_row *row = peek_row(&input->filter, feed);
        if (row != NULL && (first == NULL || row->time < first->row->time))
            first = feed;
    }
    if (first == NULL)
        return NULL;
    const struct log_row *row = first->row;
    first->row = NULL;
    return row;
}

static const struct log_entry *peek_entry(const struct filter *filter, struct feed *feed,
                                          enum log_table table)
{
    const struct source_kind *kind = feed->source->kind;
    while (feed->entry == NULL && !feed->entries_ended[table] && kind->next_entry != NULL) {
        const struct log_entry *entry = kind->next_entry(feed->source, table);
        feed->entries_ended[table] = entry == NULL;
        if (entry != NULL && filter_passes_entry(filter, entry))
            feed->entry = entry;
    }
    return feed->entry;
}

const struct log_entry *input_next_entry(struct input *input, enum log_table table)
{
    struct feed *first = NULL;
    for (struct feed *feed = input->feeds; feed < input->feeds + input->count; feed++) {
        const struct log_entry *entry = peek_entry(&input->filter, feed, table);
        if (entry != NULL && (first == NULL || entry->time < first->entry->time))
            first = feed;
    }
    if (first == NULL)
        return NULL;
    const struct log_entry *entry = first->entry;
    first->entry = NULL;
    return entry;
}

bool input_keep_last(struct input *input, uint64_t count)
{
    uint64_t remaining = 0;
    for (struct feed *feed = input->feeds; feed < input->feeds + input->count; feed++) {
        if (feed->source->kind->seek_near_end == NULL) {
            say(SAY_ERROR, "%s cannot be read from its end; use search", feed->path);
            return false;
        }
        remaining += feed->source->kind->seek_near_end(feed->source, &input->filter, count);
    }
    while (remaining > count && input_next_row(input) != NULL)
        remaining--;
    return true;
}

bool input_refresh(struct input *input)
{
    for (struct feed *feed = input->feeds; feed < input->feeds + input->count; feed++) {
        const struct source_kind *kind = feed->source->kind;
        if (kind->failure(feed->source) != NULL)
            return false;
        if (kind->refresh != NULL) {
            kind->refresh(feed->source);
            feed->rows_ended = false;
        }
    }
    return true;
}
