#include "dnsmoat/net/server.h"

#include <stdlib.h>

#include "tcp.h"
#include "udp.h"

struct server {
    struct udp_server *udp;
    struct tcp_server *tcp;
};

struct server *server_create(struct loop *loop, const struct listener_sockets *sockets,
                             size_t count, size_t connection_limit, struct server_handler handler)
{
    struct server *server = memory_zeroed(1, sizeof(*server));
    server->udp = udp_create(loop, sockets, count, handler);
    server->tcp = tcp_create(loop, sockets, count, connection_limit, handler);
    return server;
}

void server_free(struct server *server)
{
    if (server == NULL)
        return;
    udp_free(server->udp);
    tcp_free(server->tcp);
    free(server);
}

void server_reply(struct server *server, const struct origin *origin, const uint8_t *reply,
                  size_t size)
{
    if (origin->transport == TRANSPORT_UDP)
        udp_reply(server->udp, origin, reply, size);
    else
        tcp_reply(server->tcp, origin, reply, size);
}

void server_pause(struct server *server, bool paused)
{
    udp_pause(server->udp, paused);
    tcp_pause(server->tcp, paused);
}

void server_set_idle_timeout(struct server *server, int64_t timeout)
{
    tcp_set_idle_timeout(server->tcp, timeout);
}

struct server_statistics server_statistics(const struct server *server)
{
    return tcp_statistics(server->tcp);
}
