/* Open addressing with linear probing, at most three quarters full. */
#include "dnsmoat/base/table.h"

#include <stdlib.h>
#include <string.h>

#include "dnsmoat/base/memory.h"

enum {
    FIRST_CAPACITY = 8
};

struct table_slot {
    uint64_t hash;
    void *item;
};

void table_init(struct table *table, table_key_function *key_of)
{
    *table = (struct table){.key_of = key_of};
    random_fill(&table->hash_key, sizeof(table->hash_key));
}

void table_free(struct table *table)
{
    free(table->slots);
    table->slots = NULL;
    table->capacity = 0;
    table->count = 0;
}

static uint64_t hash_of(const struct table *table, const void *item)
{
    struct span key = table->key_of(item);
    return hash_bytes(&table->hash_key, key.data, key.size);
}

void *table_find(const struct table *table, const void *key, size_t size)
{
    if (table->count == 0)
        return NULL;
    uint64_t hash = hash_bytes(&table->hash_key, key, size);
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->slots[i].item != NULL; i = (i + 1) & mask) {
        if (table->slots[i].hash != hash)
            continue;
        struct span found = table->key_of(table->slots[i].item);
        if (found.size == size && memcmp(found.data, key, size) == 0)
            return table->slots[i].item;
    }
    return NULL;
}

static void place(struct table *table, struct table_slot slot)
{
    size_t mask = table->capacity - 1;
    size_t i = slot.hash & mask;
    while (table->slots[i].item != NULL)
        i = (i + 1) & mask;
    table->slots[i] = slot;
}

static void grow(struct table *table)
{
    struct table_slot *old = table->slots;
    size_t old_capacity = table->capacity;
    table->capacity = LARGER(old_capacity * 2, FIRST_CAPACITY);
    table->slots = memory_zeroed(table->capacity, sizeof(*old));
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].item != NULL)
            place(table, old[i]);
    }
    free(old);
}

void table_insert(struct table *table, void *item)
{
    if ((table->count + 1) * 4 > table->capacity * 3)
        grow(table);
    place(table, (struct table_slot){hash_of(table, item), item});
    table->count++;
}

void table_remove(struct table *table, const void *item)
{
    if (table->count == 0)
        return;
    size_t mask = table->capacity - 1;
    size_t hole = hash_of(table, item) & mask;
    for (; table->slots[hole].item != item; hole = (hole + 1) & mask) {
        if (table->slots[hole].item == NULL)
            return;
    }
    /* Later members of the run move back, so that no search stops early at the hole. */
    for (size_t i = (hole + 1) & mask; table->slots[i].item != NULL; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole].item = NULL;
    table->count--;
}

void *table_next(const struct table *table, size_t *position)
{
    while (*position < table->capacity) {
        void *item = table->slots[*position].item;
        (*position)++;
        if (item != NULL)
            return item;
    }
    return NULL;
}
