#include "commands.h"

static const struct command *const commands[] = {
    &serve_command,
    &check_command,
    &explain_command,
    NULL,
};

int main(int count, char **words)
{
    static const struct program program = {
        .name = "dnsmoat",
        .summary = "A DNS firewall for the sandboxes of AI agents.",
        .commands = commands,
    };
    return program_main(&program, count, words);
}
