/*
 * Starting and stopping. The order of the start keeps privilege away from packets:
 *
 * 1. As the starting user, perhaps root: open the address databases and bind every socket.
 * 2. Fork dnsmoat-egress, which alone keeps CAP_NET_ADMIN.
 * 3. Become the policy's `user`.
 * 4. Fork dnsmoat-hook: after 3, so that no on-event program runs as root, and before 5 and 7,
 *    whose limits every child would inherit.
 * 5. Give up all capabilities, and fork the relay, which has then none to give up, and has never
 *    had the state folder open. Capabilities belong to a thread, and only a process with one thread
 *    can fork safely, so no thread may start before here.
 * 6. Open the state folder, the control socket and the metrics. The store and the hook start their
 *    threads. Files are made by the user who will need them again.
 * 7. Load the seccomp filter, which forbids some of what 6 does.
 * 8. Start the engine and run the loop. Nothing from the network is read before this.
 *
 * Only this file knows all the parts. Each of the others is handed those that it needs.
 */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "dnsmoat/net/sockets.h"
#include "file_poll.h"
#include "privileges.h"
#include "seccomp_filter.h"
#include "system_resolvers.h"
#include "wiring.h"

enum {
    CONNECTION_LIMIT = 4096,
    CONNECTIONS_LEAST = 16,
    /* For the store, reloads, hooks, the control socket, metrics and idle upstreams. */
    SPARE_DESCRIPTORS = 160 + LANE_COUNT * FETCH_IDLE_LIMIT,
};

/* What has not been made is zero, and may be freed all the same. */
struct daemon {
    const struct policy_sources *sources;
    const struct daemon_sandbox *sandbox; /* or NULL */
    struct policy *policy;
    struct geo *geo;
    int64_t started; /* wall */

    /* Sockets that are bound, and not yet handed to their servers. */
    struct listener_sockets *listeners;
    size_t listener_count;
    int metrics_socket; /* or -1 */
    struct relay_plan relay_plan;

    struct egress *egress;
    struct relay *relay;
    struct hook_process hook_process;
    struct loop *loop;
    struct wiring wiring;
    struct control *control;
    struct hook *hook;
    struct metrics *metrics;
    struct notices notices;
    struct reload reload;
    struct stops stops;
    struct file_poll file_poll;
    struct system_resolvers system_resolvers;
    struct sd_notify manager;
};

static void stop_loop(void *loop)
{
    loop_stop(loop);
}

/* The relay's last reports have the bytes of the connections that were open. */
static void on_stop_signal(void *context)
{
    struct daemon *daemon = context;
    if (daemon->relay != NULL)
        relay_finish(daemon->relay, stop_loop, daemon->loop);
    else
        loop_stop(daemon->loop);
}

static void on_reload_signal(void *reload)
{
    reload_begin(reload, (struct actor){NOBODY, "SIGHUP"}, NULL);
}

static void on_reload_request(void *context, struct actor actor, struct control_reply *reply)
{
    reload_begin(&((struct daemon *)context)->reload, actor, reply);
}

static void check_stops(void *context)
{
    struct daemon *daemon = context;
    stops_check(&daemon->stops, daemon->policy);
}

static bool pass_on_quarantine(void *context, struct error *error)
{
    return stops_pass_on(&((struct daemon *)context)->stops, error);
}

static uint64_t confirm_cuts(void *context)
{
    struct daemon *daemon = context;
    return daemon->relay != NULL ? relay_ask_confirmation(daemon->relay) : 0;
}

static void on_built(void *context, struct policy *policy, struct geo *geo,
                     const struct file_changes *files)
{
    struct daemon *daemon = context;
    if (policy != NULL) {
        wiring_set_policy(&daemon->wiring, policy, geo);
        control_set_policy(daemon->control, policy);
        hook_set_program(daemon->hook, policy->on_event.text);
        system_resolvers_follow(&daemon->system_resolvers, policy);
        policy_free(daemon->policy);
        geo_free(daemon->geo);
        daemon->policy = policy;
        daemon->geo = geo;
    }
    file_poll_restart(&daemon->file_poll, daemon->policy, files);
}

static void collect_metrics(void *context, struct metrics_snapshot *snapshot)
{
    const struct daemon *daemon = context;
    *snapshot = (struct metrics_snapshot){.server = server_statistics(daemon->wiring.server),
                                          .hook = hook_statistics(daemon->hook),
                                          .alerts = daemon->notices.alerts,
                                          .suppressed_messages = daemon->notices.messages.left_out,
                                          .lease_limit = daemon->policy->lease_limit,
                                          .started = daemon->started,
                                          .reload_failed = daemon->reload.failed,
                                          .has_egress = daemon->egress != NULL,
                                          .egress_failure = egress_failure(daemon->egress)};
    store_status(daemon->wiring.store, &snapshot->store);
}

static rlim_t reserved_descriptors(size_t fetches, size_t listeners)
{
    return fetches * FETCH_SOCKET_LIMIT + SPARE_DESCRIPTORS + 3 * listeners;
}

/* Clients get only the descriptors that the mirror can never need. It gets more where both fit. */
static size_t connection_limit(size_t listeners, bool *is_wide)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t reserved = reserved_descriptors(ENGINE_FETCH_LIMIT, listeners);
    rlim_t wanted = reserved + CONNECTION_LIMIT;
    struct rlimit raised = {SMALLER(wanted, limit.rlim_max), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    *is_wide = limit.rlim_cur >= reserved + CONNECTION_LIMIT / 2;
    if (!*is_wide)
        reserved = reserved_descriptors(ENGINE_NARROW_FETCH_LIMIT, listeners);
    if (limit.rlim_cur >= reserved + CONNECTIONS_LEAST)
        return (size_t)SMALLER(limit.rlim_cur - reserved, CONNECTION_LIMIT);
    say(SAY_WARNING, "only %ju open files are allowed; raise the limit (ulimit -n) to %ju",
        (uintmax_t)limit.rlim_cur, (uintmax_t)wanted);
    return CONNECTIONS_LEAST;
}

/* Steps 1 and 2. */
static bool open_privileged(struct daemon *daemon, struct report *report)
{
    const struct policy *policy = daemon->policy;
    const struct daemon_sandbox *sandbox = daemon->sandbox;
    struct error error;
    daemon->listeners = memory_zeroed(policy->listener_count, sizeof(*daemon->listeners));
    if (sandbox != NULL)
        daemon->listeners[daemon->listener_count++] = sandbox->sockets;
    for (; daemon->listener_count < policy->listener_count; daemon->listener_count++) {
        const struct listener *listener = &policy->listeners[daemon->listener_count];
        if (!listener_sockets_open_in(listener->netns, &daemon->listeners[daemon->listener_count],
                                      &listener->endpoint, &error))
            return report_error(report, listener->place, "%s", error.text);
    }
    if (policy->metrics.port != 0) {
        daemon->metrics_socket = socket_listen(&policy->metrics, TRANSPORT_TCP, &error);
        if (daemon->metrics_socket < 0)
            return report_error(report, (struct place){policy_file(policy), 0}, "metrics: %s",
                                error.text);
    }
    const struct relay_sandbox *intercepted = sandbox != NULL ? sandbox->relay : NULL;
    if ((intercepted != NULL || policy->relay_count > 0) &&
        !relay_plan_open(&daemon->relay_plan, policy, intercepted, report))
        return false;
    const char *table = sandbox != NULL ? NULL : policy->egress.text;
    if (table == NULL)
        return true;
    int netlink = egress_netlink_open(&error);
    daemon->egress = netlink >= 0 ? egress_create(netlink, table, &error) : NULL;
    return daemon->egress != NULL || report_error(report, policy->egress.place, "%s", error.text);
}

/* In the relay, where these would outlive the daemon's own copies after a reload. */
static void forget_policy(void *context)
{
    struct daemon *daemon = context;
    geo_free(daemon->geo);
    policy_free(daemon->policy);
    malloc_trim(0);
}

static bool start_relay(struct daemon *daemon, struct error *error)
{
    if (daemon->relay_plan.listeners == NULL)
        return true;
    daemon->relay = relay_create(
        &daemon->relay_plan,
        (struct relay_confinement){daemon, forget_policy, seccomp_filter_load_relay}, error);
    return daemon->relay != NULL;
}

/* Step 6. */
static bool open_unprivileged(struct daemon *daemon, gid_t control_group, struct error *error)
{
    const struct policy *policy = daemon->policy;
    struct wiring *wiring = &daemon->wiring;
    struct loop *loop = daemon->loop = loop_create(error);
    if (loop == NULL)
        return false;
    reload_init(&daemon->reload,
                (struct reload_setup){loop, daemon->sources, policy, &daemon->notices,
                                      &daemon->manager, daemon, on_built});
    loop_on_signal(loop, SIGTERM, on_stop_signal, daemon);
    loop_on_signal(loop, SIGINT, on_stop_signal, daemon);
    loop_on_signal(loop, SIGHUP, on_reload_signal, &daemon->reload);
    struct wiring_setup parts = {loop,           daemon->geo,   &daemon->notices,
                                 daemon->egress, daemon->relay, daemon->sandbox};
    if (!wiring_open(wiring, parts, policy, error))
        return false;
    daemon->started = clock_now().wall;
    daemon->control = control_create(
        (struct control_setup){loop, wiring->engine, wiring->store, policy, daemon->started,
                               control_group, daemon, on_reload_request, check_stops,
                               pass_on_quarantine, confirm_cuts, daemon->egress},
        error);
    if (daemon->control == NULL)
        return false;
    daemon->hook = hook_create(daemon->hook_process.socket, HOOK_TIMEOUT);
    hook_set_program(daemon->hook, policy->on_event.text);
    if (daemon->metrics_socket < 0)
        return true;
    daemon->metrics = metrics_create(loop, daemon->metrics_socket, wiring->engine, collect_metrics,
                                     daemon, error);
    daemon->metrics_socket = -1;
    return daemon->metrics != NULL;
}

static void say_ready(const struct policy *policy)
{
    struct buffer places = {0};
    for (size_t i = 0; i < policy->listener_count; i++) {
        char text[ENDPOINT_TEXT_SIZE];
        buffer_format(&places, "%s%s", i > 0 ? ", " : "",
                      endpoint_format(&policy->listeners[i].endpoint, text));
    }
    for (size_t i = 0; i < policy->relay_count; i++) {
        char text[ADDRESS_TEXT_SIZE];
        buffer_format(&places, "%s%s", i > 0 ? ", " : "; relay on ",
                      address_format(&policy->relays[i].endpoint.address, text));
    }
    say(SAY_INFO, "ready on %s; state in %s", buffer_text(&places), policy->state);
    buffer_free(&places);
}

static int start(struct daemon *daemon, struct report *report)
{
    struct policy *policy = daemon->policy;
    if (policy->state == NULL) {
        report_error(report, (struct place){0}, "this user has no home; give --state DIR");
        return EXIT_USAGE;
    }
    if (daemon->sandbox == NULL && policy->proxy != NULL && policy->relay_count == 0) {
        report_error(report, policy->proxy->place,
                     "only the relay can use a proxy; add a 'relay ADDRESS' line");
        return EXIT_USAGE;
    }
    if (daemon->sandbox == NULL && policy->ask_place.file != NULL && policy->relay_count == 0) {
        report_error(report, policy->ask_place,
                     "a connection can wait only in the relay; add a 'relay ADDRESS' line");
        return EXIT_USAGE;
    }
    bool is_wide = false;
    size_t connections = connection_limit(
        policy->listener_count + policy->relay_count * policy->relay_port_count, &is_wide);
    daemon->geo = reload_load_geo(policy, report);
    if (daemon->geo == NULL || !fetcher_check(policy, report))
        return EXIT_USAGE;
    if (!open_privileged(daemon, report))
        return EXIT_BROKEN;
    gid_t group = CONTROL_NO_GROUP;
    if (daemon->sandbox == NULL && !privileges_drop(policy, &group, report))
        return EXIT_USAGE;
    privileges_prepare_state(policy);
    struct error error;
    if (!hook_process_start(&daemon->hook_process, daemon->sources, policy, daemon->geo, &error) ||
        !seccomp_filter_prepare(&error) || !privileges_check_reach(policy, &error) ||
        !start_relay(daemon, &error) || !open_unprivileged(daemon, group, &error)) {
        say(SAY_ERROR, "%s", error.text);
        return EXIT_BROKEN;
    }
    notices_start(&daemon->notices, daemon->loop, daemon->wiring.store, daemon->hook);
    if (!seccomp_filter_load(&error))
        say(SAY_WARNING, "%s; serving without a filter", error.text);
    if (is_wide)
        engine_widen(daemon->wiring.engine);
    wiring_start(&daemon->wiring, daemon->control, daemon->listeners, daemon->listener_count,
                 connections);
    daemon->listener_count = 0;
    stops_init(&daemon->stops, daemon->wiring.engine, policy->state, daemon->sandbox != NULL);
    file_poll_init(&daemon->file_poll, daemon->loop, &daemon->stops, &daemon->reload);
    file_poll_restart(&daemon->file_poll, policy, &policy->files);
    system_resolvers_init(&daemon->system_resolvers, daemon->loop, daemon->wiring.engine);
    system_resolvers_follow(&daemon->system_resolvers, policy);
    if (daemon->sandbox != NULL)
        daemon->sandbox->on_ready(daemon->sandbox->context);
    say_ready(policy);
    sd_notify_send(&daemon->manager, "READY=1\nSTATUS=Serving");
    return EXIT_DONE;
}

/*
 * The relay and egress close first, so that no agent keeps a way out while the rest takes its time.
 * Control outlasts the store, to tell those who wait whether the last commit has their changes: the
 * approval that lets a run finish is often one. The hook's thread ends before its process, which it
 * needs for the last events.
 */
static void release(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->listener_count; i++)
        listener_sockets_close(&daemon->listeners[i]);
    free(daemon->listeners);
    if (daemon->metrics_socket >= 0)
        close(daemon->metrics_socket);
    relay_plan_close(&daemon->relay_plan);
    relay_free(daemon->relay);
    egress_free(daemon->egress);
    control_close(daemon->control);
    metrics_free(daemon->metrics);
    file_poll_free(&daemon->file_poll);
    system_resolvers_free(&daemon->system_resolvers);
    stops_free(&daemon->stops);
    wiring_close(&daemon->wiring);
    control_free(daemon->control);
    hook_free(daemon->hook, HOOK_GRACE);
    loop_free(daemon->loop);
    hook_process_stop(&daemon->hook_process);
    sd_notify_close(&daemon->manager);
    geo_free(daemon->geo);
    policy_free(daemon->policy);
}

int daemon_serve(struct policy *policy, const struct policy_sources *sources,
                 const struct daemon_sandbox *sandbox)
{
    struct daemon daemon = {sources, sandbox, policy, .metrics_socket = -1};
    struct report report = {0};
    /* A sandbox's resolver is not the service, even where its command is one. */
    if (sandbox == NULL)
        sd_notify_open(&daemon.manager);
    int status = start(&daemon, &report);
    report_print(&report);
    report_free(&report);
    if (status == EXIT_DONE) {
        loop_run(daemon.loop);
        sd_notify_send(&daemon.manager, "STOPPING=1\nSTATUS=Stopping");
        reload_stop(&daemon.reload);
        if (sandbox != NULL)
            sandbox->on_stopping(sandbox->context, daemon.wiring.engine);
        wiring_stop(&daemon.wiring);
        notices_stop(&daemon.notices);
        say(SAY_INFO, "stopping");
    }
    release(&daemon);
    return status;
}
