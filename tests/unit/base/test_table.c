#include "../testing.h"

#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/table.h"

struct item {
    uint32_t key;
    bool present;
};

static struct span key_of(const void *item)
{
    return (struct span){&((const struct item *)item)->key, sizeof(uint32_t)};
}

static void assert_matches(const struct table *table, const struct item *items, size_t count)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        assert_ptr_equal(table_find(table, &items[i].key, sizeof(items[i].key)),
                         items[i].present ? &items[i] : NULL);
        present += items[i].present;
    }
    assert_int_equal(table->count, present);
    size_t position = 0;
    for (const struct item *item = NULL; (item = table_next(table, &position)) != NULL; present--)
        assert_true(item->present);
    assert_int_equal(present, 0);
}

/* Small tables, so that runs often wrap around the end. */
static void random_inserts_and_removals_match_a_model(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round;
        struct item items[60] = {0};
        size_t count = 1 + round;
        struct table table;
        table_init(&table, key_of);
        table.hash_key = (struct hash_key){{round, 1}};
        for (size_t i = 0; i < count; i++)
            items[i].key = (uint32_t)i;
        for (int step = 0; step < 300; step++) {
            struct item *item = &items[test_random(&seed) % count];
            if (item->present)
                table_remove(&table, item);
            else
                table_insert(&table, item);
            item->present = !item->present;
            assert_matches(&table, items, count);
        }
        table_free(&table);
    }
}

static void removing_a_stranger_changes_nothing(void **state)
{
    (void)state;
    struct item member = {7, true};
    struct item stranger = {7, false};
    struct table table;
    table_init(&table, key_of);
    table_remove(&table, &stranger);
    table_insert(&table, &member);
    table_remove(&table, &stranger);
    assert_matches(&table, &member, 1);
    assert_null(table_find(&table, &member.key, 2));
    table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_inserts_and_removals_match_a_model),
        cmocka_unit_test(removing_a_stranger_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
