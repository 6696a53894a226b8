#include "configuration.h"

#include <stdlib.h>

const struct command_option configuration_options[] = {
    {"config", 'c', "FILE", "the configuration (else the installed one, if any)"},
    {"line", 'e', "LINE", "add a line to the configuration; may repeat"},
    {"state", 0, "DIR", "the state folder"},
    {0},
};

const struct command_option json_options[] = {
    {"json", 0, NULL, "print JSON, one object a line"},
    {0},
};

struct policy_sources configuration_sources(const struct arguments *arguments)
{
    const char **lines = (const char **)memory_zeroed(arguments->option_count, sizeof(*lines));
    size_t count = 0;
    size_t position = 0;
    const char *line = NULL;
    while ((line = arguments_next(arguments, "line", &position)) != NULL)
        lines[count++] = line;
    return (struct policy_sources){.file = arguments_value(arguments, "config"),
                                   .lines = lines,
                                   .line_count = count,
                                   .state = arguments_value(arguments, "state")};
}

struct policy *configuration_load(const struct arguments *arguments)
{
    struct policy_sources sources = configuration_sources(arguments);
    struct report report = {0};
    struct policy *policy = policy_load(&sources, clock_now().wall, &report);
    report_print(&report);
    report_free(&report);
    free((void *)sources.lines);
    return policy;
}
