#include "steering.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <unistd.h>

#include "dnsmoat/base/cursor.h"
#include "sockets.h"

enum {
    /* What a filter returns: sockets are numbered in the order in which they were bound. */
    MAIN_LANE = 0,
    SIDE_LANE = 1,
    WORD_SIZE = 4,
    WORD_LIMIT = 4,
    /* Fetching the source, then a test for each flooder, then the end. */
    FILTER_LIMIT = (STEERING_LIMIT + 1) * (2 * WORD_LIMIT + 1),
};

struct filter {
    unsigned short length;
    struct sock_filter steps[FILTER_LIMIT];
};

static void add_step(struct filter *filter, uint16_t code, uint32_t operand, size_t skip_if_false)
{
    filter->steps[filter->length++] =
        (struct sock_filter){.code = code, .jf = (uint8_t)skip_if_false, .k = operand};
}

/* Reading the packet is dear, so the source address is copied to scratch memory once. */
static void add_fetch(struct filter *filter, size_t words)
{
    int source = words == 1 ? offsetof(struct iphdr, saddr) : offsetof(struct ip6_hdr, ip6_src);
    for (uint32_t i = 0; i < words; i++) {
        add_step(filter, BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_NET_OFF + source) + i * WORD_SIZE,
                 0);
        add_step(filter, BPF_ST, i, 0);
    }
}

static void add_test(struct filter *filter, const struct address *flooder)
{
    struct reader in = reader_over(flooder->bytes, flooder->length);
    for (uint32_t i = 0; reader_left(&in) > 0; i++) {
        uint32_t word = read_u32(&in);
        size_t rest_of_test = reader_left(&in) / WORD_SIZE * 2 + 1;
        add_step(filter, BPF_LD | BPF_MEM, i, 0);
        add_step(filter, BPF_JMP | BPF_JEQ | BPF_K, word, rest_of_test);
    }
    add_step(filter, BPF_RET | BPF_K, SIDE_LANE, 0);
}

/* On failure the last filter stays, which loses nothing: both lanes are always read. */
static bool attach_filter(const struct steering *steering, int socket)
{
    struct filter filter = {0};
    if (steering->count > 0)
        add_fetch(&filter, steering->flooders[0].address.length / WORD_SIZE);
    for (size_t i = 0; i < steering->count; i++)
        add_test(&filter, &steering->flooders[i].address);
    add_step(&filter, BPF_RET | BPF_K, MAIN_LANE, 0);
    struct sock_fprog program = {filter.length, filter.steps};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)) == 0;
}

/* The main lane was bound without SO_REUSEPORT, so a second daemon's first bind still fails. */
int steering_open_lane(int main_lane)
{
    socket_tune(main_lane, SOL_SOCKET, SO_REUSEPORT, 1);
    int lane = socket_listen_beside(main_lane);
    if (lane >= 0 && attach_filter(&(struct steering){0}, lane))
        return lane;
    if (lane >= 0)
        close(lane);
    socket_tune(main_lane, SOL_SOCKET, SO_REUSEPORT, 0);
    return -1;
}

void steering_divert(struct steering *steering, int socket, const struct address *flooder,
                     int64_t now)
{
    for (size_t i = 0; i < steering->count; i++) {
        if (address_equal(&steering->flooders[i].address, flooder)) {
            steering->flooders[i].until = now + STEERING_TIME;
            return;
        }
    }
    if (steering->count == STEERING_LIMIT)
        return;
    steering->flooders[steering->count++] = (struct flooder){*flooder, now + STEERING_TIME};
    attach_filter(steering, socket);
}

void steering_expire(struct steering *steering, int socket, int64_t now)
{
    size_t kept = 0;
    for (size_t i = 0; i < steering->count; i++) {
        if (now < steering->flooders[i].until)
            steering->flooders[kept++] = steering->flooders[i];
    }
    if (kept == steering->count)
        return;
    steering->count = kept;
    attach_filter(steering, socket);
}
