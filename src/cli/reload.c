#include "client.h"
#include "commands.h"

static void print_reload(const struct client_reply *reply)
{
    (void)reply;
    puts("reloaded");
}

static int run_reload(const struct arguments *arguments)
{
    const struct order order = {.operation = "reload",
                                .reason = arguments_value(arguments, "reason")};
    return client_run(arguments, &order, NULL, print_reload);
}

const struct command reload_command = {
    .name = "reload",
    .summary = "Make the daemon read its configuration again",
    .details = "The daemon reads what it was started with; -c and -e only say where to find it.\n"
               "After an error it keeps the policy that it has, and the exit status is 2.",
    .options = {reason_options, json_options, configuration_options},
    .run = run_reload,
};
