#include <assert.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

#include "dnsmoat/net/watch.h"
#include "dnsmoat/sandbox/process.h"

#include "internal.h"

enum {
    /* The helper never waits to send a receipt, so all that are due must fit into the socket. */
    UNANSWERED_LIMIT = 32
};

static_assert((int)ENGINE_EGRESS_BATCH <= (int)FIREWALL_TARGET_LIMIT, "a batch is one order");

/* The engine's limit on passes bounds the queue. */
struct queued {
    struct list link;
    struct firewall_order order;
};

bool egress_start(struct daemon *daemon, struct report *report)
{
    const struct daemon_guest *guest = daemon->guest;
    const struct setting *setting = &daemon->policy->egress;
    const char *table = guest != NULL ? guest->table : setting->text;
    if (table == NULL)
        return true;
    struct error error;
    struct firewall helper;
    int netlink = guest != NULL ? guest->netlink : firewall_connect(&error);
    if (netlink < 0 || !firewall_start(&helper, netlink, table, &error))
        return report_error(report, setting->place, "%s", error.text);
    daemon->egress.helper = helper;
    list_init(&daemon->egress.queue);
    return capabilities_limit(~(UINT64_C(1) << CAP_NET_ADMIN)) ||
           report_error(report, setting->place, "cannot give up CAP_NET_ADMIN: %s",
                        strerror(errno));
}

static void hang_up(struct egress *egress)
{
    LIST_EACH (link, &egress->queue)
        free(CONTAINER_OF(link, struct queued, link));
    list_init(&egress->queue);
    watch_free(egress->watch);
    egress->watch = NULL;
}

/* Any other failure than a full socket shows when the socket is read. */
static void send_orders(struct egress *egress)
{
    unsigned events = WATCH_READ;
    LIST_EACH (link, &egress->queue) {
        struct queued *next = CONTAINER_OF(link, struct queued, link);
        if (egress->unanswered == UNANSWERED_LIMIT)
            break;
        if (send(egress->helper.socket, &next->order, sizeof(next->order),
                 MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
            events |= WATCH_WRITE;
            break;
        }
        egress->unanswered += next->order.verb == FIREWALL_OPEN;
        list_remove(link);
        free(next);
    }
    watch_set(egress->watch, events);
}

static void take_receipt(struct daemon *daemon, struct firewall_receipt receipt)
{
    struct egress *egress = &daemon->egress;
    if (receipt.error != 0 && !egress->failing)
        say(SAY_ERROR, "cannot change the egress sets, so answers fail: %s",
            receipt.error == ENOENT ? "their table is gone" : strerror((int)receipt.error));
    egress->failing = receipt.error != 0;
    if (receipt.token != 0) {
        egress->unanswered--;
        engine_egress_opened(daemon->engine, receipt.token, receipt.error == 0, clock_now());
        return;
    }
    if (receipt.error == 0)
        say(SAY_WARNING, "the egress sets were emptied; they fill again as names are asked for");
    engine_egress_lost(daemon->engine, clock_now());
}

static void refuse_all(void *context)
{
    struct daemon *daemon = context;
    engine_egress_opened(daemon->engine, daemon->egress.last_token, false, clock_now());
}

static void on_helper(void *context)
{
    struct daemon *daemon = context;
    struct egress *egress = &daemon->egress;
    for (size_t i = 0; i < UNANSWERED_LIMIT; i++) {
        struct firewall_receipt receipt;
        ssize_t size = recv(egress->helper.socket, &receipt, sizeof(receipt), MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            break;
        if (size != sizeof(receipt)) {
            say(SAY_ERROR, "the egress helper has ended; egress stays closed until a restart");
            hang_up(egress);
            engine_egress_lost(daemon->engine, clock_now());
            return;
        }
        take_receipt(daemon, receipt);
    }
    send_orders(egress);
}

static struct firewall_order *queue_order(struct egress *egress, enum firewall_verb verb,
                                          const struct address *source,
                                          const struct endpoint *targets, size_t count)
{
    struct queued *queued = memory_zeroed(1, sizeof(*queued));
    queued->order.verb = verb;
    queued->order.source = *source;
    queued->order.count = (uint32_t)count;
    memcpy(queued->order.targets, targets, count * sizeof(*targets));
    list_append(&egress->queue, &queued->link);
    return &queued->order;
}

static void open_egress(void *context, const struct address *source, const struct endpoint *targets,
                        size_t count, int64_t duration, uint64_t token)
{
    struct egress *egress = &((struct daemon *)context)->egress;
    egress->last_token = token;
    if (egress->watch == NULL) {
        /* Not from here, since an action must not call back into the engine. */
        timer_set(egress->refusal, 0);
        return;
    }
    struct firewall_order *order = queue_order(egress, FIREWALL_OPEN, source, targets, count);
    order->token = token;
    order->seconds = (uint32_t)((duration + SECOND - 1) / SECOND);
    send_orders(egress);
}

static void close_egress(void *context, const struct address *source,
                         const struct endpoint *targets, size_t count)
{
    struct egress *egress = &((struct daemon *)context)->egress;
    if (egress->watch == NULL)
        return;
    queue_order(egress, FIREWALL_CLOSE, source, targets, count);
    send_orders(egress);
}

void egress_connect(struct daemon *daemon, struct engine_actions *actions)
{
    struct egress *egress = &daemon->egress;
    if (egress->helper.pid == 0)
        return;
    egress->watch = watch_new(daemon->loop, egress->helper.socket, on_helper, daemon);
    watch_set(egress->watch, WATCH_READ);
    egress->refusal = timer_new(daemon->loop, refuse_all, daemon);
    actions->open_egress = open_egress;
    actions->close_egress = close_egress;
}

void egress_stop(struct egress *egress)
{
    if (egress->helper.pid == 0)
        return;
    bool socket_is_watched = egress->refusal != NULL;
    if (!socket_is_watched)
        close(egress->helper.socket);
    hang_up(egress);
    timer_free(egress->refusal);
    firewall_wait(&egress->helper);
}
