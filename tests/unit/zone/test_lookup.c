#include "zones.h"

/* After RFC 4592, section 2.2.1. */
static const char example[] = ZONE_HEAD "@ NS ns\n"
                                        "* TXT wild\n"
                                        "sub.* TXT tame\n"
                                        "host A 192.0.2.2\n"
                                        "alias CNAME host\n"
                                        "host TXT x\n"
                                        "host A 192.0.2.1\n"
                                        "_ssh._tcp.host SRV 0 0 22 host\n"
                                        "*.aliases CNAME host\n"
                                        "old DNAME new.test.\n"
                                        "hidden.old A 192.0.2.3\n"
                                        "child NS ns.child\n"
                                        "child DNAME new.test.\n"
                                        "ns.child A 192.0.2.4\n";

static void assert_outcome(const char *name, uint16_t type, enum zone_outcome outcome, size_t count)
{
    struct zone *zone = load_good(example, NULL);
    struct zone_answer answer = ask(zone, name, type);
    if (answer.outcome != outcome || answer.count != count)
        fail_msg("%s gave outcome %d with %zu records", name, answer.outcome, answer.count);
    zone_free(zone);
}

static void a_set_keeps_the_order_of_the_file(void **state)
{
    (void)state;
    struct zone *zone = load_good(example, NULL);
    struct zone_answer answer = ask(zone, "host.example", TYPE_A);
    assert_int_equal(answer.count, 2);
    assert_int_equal(answer.records[0].data[3], 2);
    assert_int_equal(answer.records[1].data[3], 1);
    zone_free(zone);
}

static void any_gives_one_set(void **state)
{
    (void)state;
    assert_outcome("host.example", TYPE_ANY, ZONE_RECORDS, 2);
    assert_outcome("alias.example", TYPE_ANY, ZONE_RECORDS, 1);
}

static void an_empty_non_terminal_exists(void **state)
{
    (void)state;
    assert_outcome("_tcp.host.example", TYPE_TXT, ZONE_NODATA, 0);
    assert_outcome("aliases.example", TYPE_ANY, ZONE_NODATA, 0);
}

static void a_wildcard_covers_only_below_its_closest_encloser(void **state)
{
    (void)state;
    assert_outcome("a.b.example", TYPE_TXT, ZONE_RECORDS, 1);
    assert_outcome("a.example", TYPE_A, ZONE_NODATA, 0);
    assert_outcome("sub.*.example", TYPE_A, ZONE_NODATA, 0);
    assert_outcome("_telnet._tcp.host.example", TYPE_TXT, ZONE_NXDOMAIN, 0);
    assert_outcome("ghost.*.example", TYPE_TXT, ZONE_NXDOMAIN, 0);
}

static void a_cname_is_a_step_unless_it_was_asked_for(void **state)
{
    (void)state;
    assert_outcome("alias.example", TYPE_A, ZONE_CNAME, 1);
    assert_outcome("x.aliases.example", TYPE_A, ZONE_CNAME, 1);
    assert_outcome("alias.example", TYPE_CNAME, ZONE_RECORDS, 1);
}

static void a_dname_redirects_only_what_is_below_it(void **state)
{
    (void)state;
    assert_outcome("old.example", TYPE_A, ZONE_NODATA, 0);
    assert_outcome("old.example", TYPE_DNAME, ZONE_RECORDS, 1);
    struct zone *zone = load_good(example, NULL);
    struct zone_answer answer = ask(zone, "hidden.old.example", TYPE_A);
    assert_int_equal(answer.outcome, ZONE_DNAME);
    assert_true(record_is(answer.owner, answer.records, "old.example. 300 DNAME new.test."));
    zone_free(zone);
}

static void delegated_and_outside_names_are_not_ours(void **state)
{
    (void)state;
    assert_outcome("example", TYPE_NS, ZONE_RECORDS, 1);
    assert_outcome("child.example", TYPE_NS, ZONE_NOT_OURS, 0);
    assert_outcome("child.example", TYPE_DS, ZONE_NODATA, 0);
    assert_outcome("ns.child.example", TYPE_DS, ZONE_NOT_OURS, 0);
    assert_outcome("ns.child.example", TYPE_A, ZONE_NOT_OURS, 0);
    assert_outcome("a\\007example", TYPE_A, ZONE_NOT_OURS, 0);
    assert_outcome(".", TYPE_A, ZONE_NOT_OURS, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_keeps_the_order_of_the_file),
        cmocka_unit_test(any_gives_one_set),
        cmocka_unit_test(an_empty_non_terminal_exists),
        cmocka_unit_test(a_wildcard_covers_only_below_its_closest_encloser),
        cmocka_unit_test(a_cname_is_a_step_unless_it_was_asked_for),
        cmocka_unit_test(a_dname_redirects_only_what_is_below_it),
        cmocka_unit_test(delegated_and_outside_names_are_not_ours),
    };
    return cmocka_run_group_tests(tests, test_enter_scratch, test_leave_scratch);
}
