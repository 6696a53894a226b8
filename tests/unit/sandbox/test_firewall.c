#include "dnsmoat/sandbox/firewall.h"

#include "../testing.h"

static struct firewall_order good_order(void)
{
    return (struct firewall_order){.token = 1,
                                   .verb = FIREWALL_OPEN,
                                   .seconds = 300,
                                   .count = 1,
                                   .source = test_address("10.0.0.1"),
                                   .targets = {{test_address("192.0.2.1"), 443, 0}}};
}

static void an_order_with_any_field_out_of_range_is_refused(void **state)
{
    (void)state;
    struct firewall_order orders[8];
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++)
        orders[i] = good_order();
    assert_true(firewall_order_is_valid(&orders[0]));
    orders[0].verb = 3;
    orders[1].token = 0;
    orders[2].seconds = 0; /* which nftables would take for ever */
    orders[3].seconds = FIREWALL_SECONDS_LIMIT + 1;
    orders[4].count = FIREWALL_TARGET_LIMIT + 1;
    orders[5].source.length = orders[5].targets[0].address.length = 200;
    orders[6].targets[0].address = test_address("2001:db8::1");
    orders[7].targets[0].port = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++)
        assert_false(firewall_order_is_valid(&orders[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_order_with_any_field_out_of_range_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
