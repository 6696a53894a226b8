#include "dnsmoat/policy/configuration.h"

#include <stdlib.h>

bool configuration_is_given(const struct arguments *arguments)
{
    return arguments_have(arguments, "config") || arguments_have(arguments, "line");
}

struct policy_sources configuration_sources(const struct arguments *arguments)
{
    const char **lines = (const char **)memory_zeroed(arguments->option_count + 1, sizeof(*lines));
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
