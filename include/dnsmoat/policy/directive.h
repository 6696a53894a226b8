/* The configuration's directives, for help and for the manual. */
#pragma once

#include <stddef.h>

/* Each level permits what the ones before it do. */
enum directive_level {
    LEVEL_RULE_FILE,
    LEVEL_PROFILE,
    LEVEL_TOP,
};

struct directive_help {
    const char *name;
    const char *usage; /* what follows the name */
    const char *help;
    enum directive_level level; /* the least trusted place where it may stand */
};

/* Start with `index` at 0; NULL at the end. */
const struct directive_help *directive_help_at(size_t index);
