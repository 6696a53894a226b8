#include <poll.h>

#include "../../../src/net/steering.h"
#include "loopback.h"

struct rig {
    struct listener_sockets sockets;
    struct endpoint endpoint;
    struct steering steering;
};

static struct rig start(const char *address)
{
    struct rig rig = {0};
    rig.endpoint = open_pair(&rig.sockets, address);
    listener_sockets_add_lane(&rig.sockets);
    assert_true(rig.sockets.side_lane >= 0);
    return rig;
}

static void divert(struct rig *rig, const char *source, int64_t now)
{
    struct address address = test_address(source);
    steering_divert(&rig->steering, rig->sockets.udp, &address, now);
}

static bool is_diverted(const struct rig *rig, const char *source)
{
    int client = connect_from(source, rig->endpoint, SOCK_DGRAM);
    SEND(client, "x");
    close(client);
    struct pollfd lanes[] = {{rig->sockets.udp, POLLIN, 0}, {rig->sockets.side_lane, POLLIN, 0}};
    assert_int_equal(poll(lanes, 2, 30000), 1);
    bool side = lanes[1].revents != 0;
    char byte = 0;
    assert_int_equal(recv(lanes[side].fd, &byte, 1, 0), 1);
    return side;
}

static void a_flooder_is_diverted_until_it_has_stopped_for_a_while(void **state)
{
    (void)state;
    struct rig rig = start("127.0.0.1");
    assert_false(is_diverted(&rig, "127.0.0.2"));
    divert(&rig, "127.0.0.2", 0);
    divert(&rig, "127.0.0.3", 0);
    divert(&rig, "127.0.0.3", 1);
    assert_true(is_diverted(&rig, "127.0.0.2") && is_diverted(&rig, "127.0.0.3"));
    assert_false(is_diverted(&rig, "127.0.0.4"));
    steering_expire(&rig.steering, rig.sockets.side_lane, STEERING_TIME);
    assert_false(is_diverted(&rig, "127.0.0.2"));
    assert_true(is_diverted(&rig, "127.0.0.3"));
    steering_expire(&rig.steering, rig.sockets.side_lane, STEERING_TIME + 1);
    assert_false(is_diverted(&rig, "127.0.0.3"));
    listener_sockets_close(&rig.sockets);
}

static void divert_many(struct rig *rig, const char *prefix, unsigned count)
{
    for (unsigned i = 1; i <= count; i++) {
        char *source = memory_format("%s%u", prefix, i);
        divert(rig, source, 0);
        free(source);
    }
}

static void flooders_past_the_limit_stay_in_the_main_lane(void **state)
{
    (void)state;
    struct rig rig = start("127.0.0.1");
    divert_many(&rig, "127.0.1.", STEERING_LIMIT - 1);
    divert(&rig, "127.0.0.2", 0);
    divert(&rig, "127.0.0.3", 0);
    assert_true(is_diverted(&rig, "127.0.0.2"));
    assert_false(is_diverted(&rig, "127.0.0.3"));
    listener_sockets_close(&rig.sockets);
}

static void every_word_of_an_ipv6_address_counts(void **state)
{
    (void)state;
    static const char *const near[] = {"1::1", "0:0:1::1", "::1:0:0:1", "::2"};
    struct rig rig = start("::1");
    for (size_t i = 0; i < ARRAY_LENGTH(near); i++)
        divert(&rig, near[i], 0);
    divert_many(&rig, "2001:db8::", STEERING_LIMIT - ARRAY_LENGTH(near) - 1);
    assert_false(is_diverted(&rig, "::1"));
    divert(&rig, "::1", 0);
    assert_true(is_diverted(&rig, "::1"));
    listener_sockets_close(&rig.sockets);
}

static void a_port_with_two_lanes_is_still_busy(void **state)
{
    (void)state;
    struct rig rig = start("127.0.0.1");
    struct listener_sockets second;
    struct error error;
    assert_false(listener_sockets_open(&second, &rig.endpoint, &error));
    assert_contains(error.text, "(udp): the port is in use");
    listener_sockets_close(&rig.sockets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flooder_is_diverted_until_it_has_stopped_for_a_while),
        cmocka_unit_test(flooders_past_the_limit_stay_in_the_main_lane),
        cmocka_unit_test(every_word_of_an_ipv6_address_counts),
        cmocka_unit_test(a_port_with_two_lanes_is_still_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
