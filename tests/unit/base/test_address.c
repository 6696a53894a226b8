#include <arpa/inet.h>

#include "../testing.h"

#include "dnsmoat/base/memory.h"

static void only_whole_addresses_parse(void **state)
{
    (void)state;
    static const char *const bad[] = {"", "10.1", "1.2.3.256", "010.0.0.1", "1.2.3.4 ", ":::", "a"};
    struct address address;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(address_parse(&address, bad[i]));
}

static bool contains(const char *network_text, const char *address_text)
{
    struct network network;
    struct address address = test_address(address_text);
    assert_true(network_parse(&network, network_text));
    return network_contains(&network, &address);
}

static void a_network_ends_at_its_prefix(void **state)
{
    (void)state;
    assert_true(contains("172.17.1.1/12", "172.31.255.255"));
    assert_false(contains("172.16.0.0/12", "172.32.0.0"));
    assert_true(contains("::1", "::1"));
    assert_true(contains("0.0.0.0/0", "192.0.2.1"));
    assert_false(contains("0.0.0.0/0", "::1"));
    struct network network;
    assert_false(network_parse(&network, "10.0.0.0/33"));
    assert_false(network_parse(&network, "10.0.0.0/"));
}

static void endpoints_survive_text_and_socket_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1:53"},
        {"192.0.2.1:65535", "192.0.2.1:65535"},
        {"::1", "[::1]:53"},
        {"[::1]", "[::1]:53"},
        {"[fe80::1%7]:5", "[fe80::1%7]:5"},
        {"[::ffff:192.0.2.1]:5", "192.0.2.1:5"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct endpoint endpoint;
        struct sockaddr_storage socket;
        char text[ENDPOINT_TEXT_SIZE];
        assert_true(endpoint_parse(&endpoint, cases[i][0], 53));
        endpoint_to_socket(&endpoint, &socket);
        endpoint = endpoint_from_socket((struct sockaddr *)&socket);
        assert_string_equal(endpoint_format(&endpoint, text), cases[i][1]);
    }
}

static void bad_endpoints_are_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {"",     ":53",     "1.2.3.4:",  "1.2.3.4:0", "1.2.3.4:65589",
                                      "[::1", "[::1]53", "1.2.3.4%1", "fe80::1%",  "host:53"};
    struct endpoint endpoint;
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(endpoint_parse(&endpoint, bad[i], 53));
}

static void an_embedded_address_keeps_its_class(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum address_class class;
    } cases[] = {
        {"100.127.0.1", ADDRESS_PRIVATE},
        {"100.128.0.1", ADDRESS_PUBLIC},
        {"0.1.2.3", ADDRESS_UNSPECIFIED},
        {"::", ADDRESS_UNSPECIFIED},
        {"::1", ADDRESS_LOOPBACK},
        {"fd00::1", ADDRESS_PRIVATE},
        {"ff02::1", ADDRESS_MULTICAST},
        {"::ffff:127.0.0.1", ADDRESS_LOOPBACK},
        {"::10.0.0.1", ADDRESS_PRIVATE},
        {"64:ff9b::169.254.0.1", ADDRESS_LINK_LOCAL},
        {"64:ff9b::192.0.2.1", ADDRESS_PUBLIC},
        {"2002:c0a8:1::", ADDRESS_PRIVATE},
        {"2001::80ff:fffe", ADDRESS_LOOPBACK},
        {"2001:db8::7f00:1", ADDRESS_PUBLIC},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct address address = test_address(cases[i].text);
        if (address_classify(&address) != cases[i].class)
            fail_msg("%s has the wrong class", cases[i].text);
    }
}

static void every_octet_is_written_as_libc_writes_it(void **state)
{
    (void)state;
    for (unsigned i = 0; i <= UINT8_MAX; i++) {
        struct address address = {4, {i, UINT8_MAX - i, i / 2, i}};
        char ours[ADDRESS_TEXT_SIZE];
        char theirs[ADDRESS_TEXT_SIZE];
        assert_string_equal(address_format(&address, ours),
                            inet_ntop(AF_INET, address.bytes, theirs, sizeof(theirs)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_addresses_parse),
        cmocka_unit_test(every_octet_is_written_as_libc_writes_it),
        cmocka_unit_test(a_network_ends_at_its_prefix),
        cmocka_unit_test(endpoints_survive_text_and_socket_form),
        cmocka_unit_test(bad_endpoints_are_refused),
        cmocka_unit_test(an_embedded_address_keeps_its_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
