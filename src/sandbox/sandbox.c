#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "internal.h"

static bool finish_creating(struct sandbox *sandbox, const struct sandbox_plan *plan,
                            struct error *error)
{
    int handed[HANDED_LIMIT] = {-1, -1, -1};
    /* Its own group, or `kill 0` inside would reach the caller. */
    setpgid(sandbox->init, sandbox->init);
    if (!identity_map(sandbox->init, (struct ids){0, 0}, geteuid() == 0, error))
        return false;
    channel_send(sandbox->channel, 0);
    if (!channel_take_over(sandbox->channel, handed, HANDED_LIMIT - !plan->connected, error))
        return false;
    sandbox->resolver = (struct listener_sockets){handed[0], handed[1], -1};
    sandbox->netlink = handed[2];
    if (!plan->connected || network_start_uplink(sandbox, error))
        return true;
    listener_sockets_close(&sandbox->resolver);
    close(sandbox->netlink);
    return false;
}

bool sandbox_create(struct sandbox *sandbox, const struct sandbox_plan *plan, struct error *error)
{
    struct ids caller = {geteuid(), getegid()};
    *sandbox = (struct sandbox){0};
    if (!confine_check_streams(error))
        return false;
    /* If it were ignored, no exit status could be had. */
    signal(SIGCHLD, SIG_DFL);
    sandbox->init =
        process_fork(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID, &sandbox->channel);
    if (sandbox->init == 0)
        init_main(sandbox->channel, plan, caller);
    if (sandbox->init < 0)
        return identity_blame(error, "make the sandbox's namespaces");
    if (finish_creating(sandbox, plan, error))
        return true;
    sandbox_destroy(sandbox);
    return false;
}

void sandbox_destroy(const struct sandbox *sandbox)
{
    kill(sandbox->init, SIGKILL);
    process_wait(sandbox->init);
    close(sandbox->channel);
    if (sandbox->uplink == 0)
        return;
    close(sandbox->uplink_lifeline);
    process_wait(sandbox->uplink);
}
