/* A queue of things that fall due. Those due at the same time come out in the order they went in.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Lives inside the thing. Zeroed, it is in no queue. */
struct appointment {
    int64_t due;
    uint64_t order;
    size_t place; /* counted from 1 */
};

/* A zeroed heap is empty and ready. */
struct heap {
    struct appointment **items;
    size_t count;
    size_t capacity;
    uint64_t next_order;
};

/* Adds the appointment, or moves it. */
void heap_set(struct heap *heap, struct appointment *appointment, int64_t due);
/* Harmless for one that is in no queue. */
void heap_remove(struct heap *heap, struct appointment *appointment);
/* NULL when empty. */
struct appointment *heap_first(const struct heap *heap);
void heap_free(struct heap *heap);
