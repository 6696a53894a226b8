#include "commands.h"
#include "listing.h"

static const struct column layout[] = {
    {"TIME", false}, {"UID", true},    {"ACTION", false}, {"AGENT", false},
    {"NAME", false}, {"UNTIL", false}, {"REASON", false},
};

static void add_cells(struct columns *columns, const struct log_entry *action)
{
    cell_time(columns, action->time);
    if (action->uid == LOG_ABSENT)
        cell_text(columns, "daemon");
    else
        cell_number(columns, action->uid);
    cell_text(columns, action->kind);
    cell_text(columns, action->agent);
    cell_text(columns, action->name);
    cell_time(columns, action->until);
    cell_text(columns, action->text);
}

static int audit(struct input *input, const struct arguments *arguments)
{
    static const struct entry_view view = {
        LOG_ACTIONS, "no actions match", action_fields, layout, ARRAY_LENGTH(layout), add_cells,
    };
    listing_print_entries(&view, input, arguments);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments)
{
    return input_run(arguments, audit);
}

const struct command audit_command = {
    .name = "audit",
    .operands = "[SOURCE...]",
    .most_operands = OPERANDS_ANY,
    .summary = "Show who approved, quarantined or changed what",
    .details = SOURCE_HELP,
    .options = {filter_options, input_options},
    .run = run,
};
