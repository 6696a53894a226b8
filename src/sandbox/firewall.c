#include "dnsmoat/sandbox/firewall.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/sandbox/process.h"
#include "sets.h"

#define BEAT_TIME SECOND

enum {
    /* How long the rules still pass packets after the last beat. */
    LIFE_SECONDS = 5
};

struct helper {
    struct sets sets;
    int parent;
    int64_t beat_at;
    bool table_is_missing;
};

bool firewall_order_is_valid(const struct firewall_order *order)
{
    bool opens = order->verb == FIREWALL_OPEN && order->token != 0 && order->seconds > 0 &&
                 order->seconds <= FIREWALL_SECONDS_LIMIT;
    if ((!opens && order->verb != FIREWALL_CLOSE) || order->count > FIREWALL_TARGET_LIMIT ||
        (order->source.length != 4 && order->source.length != 16))
        return false;
    for (size_t i = 0; i < order->count; i++) {
        if (order->targets[i].address.length != order->source.length || order->targets[i].port == 0)
            return false;
    }
    return true;
}

/* Never blocks: a parent that does not read must not keep the sets from being emptied. */
static bool tell(const struct helper *helper, uint64_t token, int error)
{
    struct firewall_receipt receipt = {token, error};
    return send(helper->parent, &receipt, sizeof(receipt), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

static bool start_afresh(struct helper *helper)
{
    int error = sets_empty(&helper->sets);
    if (error == 0)
        error = sets_keep_alive(&helper->sets, LIFE_SECONDS, false);
    bool told = error != 0 && helper->table_is_missing;
    helper->table_is_missing = error != 0;
    return told || tell(helper, 0, error);
}

static bool beat(struct helper *helper)
{
    helper->beat_at = clock_now().steady + BEAT_TIME;
    return sets_keep_alive(&helper->sets, LIFE_SECONDS, true) == 0 || start_afresh(helper);
}

static bool obey(struct helper *helper)
{
    struct firewall_order order;
    if (recv(helper->parent, &order, sizeof(order), MSG_TRUNC) != sizeof(order) ||
        !firewall_order_is_valid(&order))
        return false;
    int error = sets_change(&helper->sets, &order);
    if (order.verb == FIREWALL_OPEN)
        return tell(helper, order.token, error);
    /* What cannot be closed for one agent is closed for all. */
    return error == 0 || start_afresh(helper);
}

static void serve(struct helper *helper)
{
    bool going = start_afresh(helper) && !helper->table_is_missing;
    while (going) {
        int64_t wait = helper->beat_at - clock_now().steady;
        struct pollfd parent = {.fd = helper->parent, .events = POLLIN};
        if (wait <= 0)
            going = beat(helper);
        else if (poll(&parent, 1, (int)(wait / MILLISECOND) + 1) > 0)
            going = obey(helper);
    }
    sets_empty(&helper->sets);
}

/* Signals meant for the daemon or its terminal must not end the helper before the daemon. */
static _Noreturn void become_helper(int parent, int netlink, const char *table)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "dnsmoat-egress");
    descriptors_keep_only((int[]){parent, netlink}, 2);
    if (!capabilities_limit(UINT64_C(1) << CAP_NET_ADMIN) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        _exit(EXIT_BROKEN);
    struct helper helper = {.sets = {netlink, table}, .parent = parent};
    serve(&helper);
    _exit(EXIT_DONE);
}

int firewall_connect(struct error *error)
{
    int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (netlink < 0)
        error_set(error, "cannot reach nftables: %s", strerror(errno));
    return netlink;
}

static bool check_start(const struct firewall *firewall, const char *table, struct error *error)
{
    struct firewall_receipt receipt;
    if (recv(firewall->socket, &receipt, sizeof(receipt), 0) != sizeof(receipt))
        return error_set(error, "the egress helper ended as it started");
    if (receipt.error == EPERM)
        return error_set(error,
                         "egress sets need CAP_NET_ADMIN; start as root, with a `user` line");
    if (receipt.error == ENOENT)
        return error_set(error,
                         "nftables has no table 'inet %s' with the sets alive, agents4, agents6, "
                         "allowed4 and allowed6; load one first, as with `nft -f bridge.nft`",
                         table);
    return receipt.error == 0 || error_set(error, "cannot use the sets of table 'inet %s': %s",
                                           table, strerror((int)receipt.error));
}

bool firewall_start(struct firewall *firewall, int netlink, const char *table, struct error *error)
{
    firewall->pid = process_fork(0, &firewall->socket);
    if (firewall->pid == 0)
        become_helper(firewall->socket, netlink, table);
    if (firewall->pid < 0)
        error_set(error, "cannot start the egress helper: %s", strerror(errno));
    close(netlink);
    if (firewall->pid < 0)
        return false;
    if (check_start(firewall, table, error))
        return true;
    close(firewall->socket);
    firewall_wait(firewall);
    return false;
}

void firewall_wait(const struct firewall *firewall)
{
    kill(firewall->pid, SIGCONT);
    process_wait(firewall->pid);
}
