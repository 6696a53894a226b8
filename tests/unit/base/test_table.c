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

/* A ring on disk holds these hashes. The values are those of CPython's SipHash-1-3. */
static void the_hash_is_siphash(void **state)
{
    (void)state;
    static const struct {
        size_t size;
        uint64_t hash;
    } cases[] = {{1, 0x407448d2b89b1813U},  {7, 0x6db12aae9070f506U},  {8, 0x3f7b849c0b8e35eaU},
                 {9, 0xf89b34a3d11eb6e5U},  {12, 0x83275255f37565c1U}, {15, 0x1fd27a29b0e9dc7aU},
                 {16, 0x94f60d3d29e6a312U}, {23, 0xd9c26100b33ee39cU}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_int_equal(
            hash_bytes(&(struct hash_key){0}, "abcdefghijklmnopqrstuvwxyz", cases[i].size),
            cases[i].hash);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hash_is_siphash),
        cmocka_unit_test(random_inserts_and_removals_match_a_model),
        cmocka_unit_test(removing_a_stranger_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
