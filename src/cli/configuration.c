#include "configuration.h"

const struct command_option configuration_options[] = {
    POLICY_OPTIONS("the configuration (else the installed one, if any)"),
    {"state", 0, "DIR", "the state folder"},
    {0},
};

const struct command_option json_options[] = {
    {"json", 0, NULL, "print JSON, one object a line"},
    {0},
};
