#include "dnsmoat/base/heap.h"

#include <stdbool.h>
#include <stdlib.h>

#include "dnsmoat/base/memory.h"

static bool is_before(const struct appointment *a, const struct appointment *b)
{
    return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void put(struct heap *heap, struct appointment *appointment, size_t place)
{
    heap->items[place] = appointment;
    appointment->place = place;
}

/* Fills the hole at `place` with `appointment`, moving others to keep the order. */
static void settle(struct heap *heap, struct appointment *appointment, size_t place)
{
    for (; place > 1 && is_before(appointment, heap->items[place / 2]); place /= 2)
        put(heap, heap->items[place / 2], place);
    for (size_t child = place * 2; child <= heap->count; child = place * 2) {
        if (child < heap->count && is_before(heap->items[child + 1], heap->items[child]))
            child++;
        if (!is_before(heap->items[child], appointment))
            break;
        put(heap, heap->items[child], place);
        place = child;
    }
    put(heap, appointment, place);
}

void heap_set(struct heap *heap, struct appointment *appointment, int64_t due)
{
    heap_remove(heap, appointment);
    appointment->due = due;
    appointment->order = heap->next_order++;
    heap->count++;
    heap->items = memory_grow(heap->items, &heap->capacity, heap->count + 1, sizeof(void *));
    settle(heap, appointment, heap->count);
}

void heap_remove(struct heap *heap, struct appointment *appointment)
{
    if (appointment->place == 0)
        return;
    struct appointment *last = heap->items[heap->count--];
    if (last != appointment)
        settle(heap, last, appointment->place);
    appointment->place = 0;
}

struct appointment *heap_first(const struct heap *heap)
{
    return heap->count > 0 ? heap->items[1] : NULL;
}

void heap_free(struct heap *heap)
{
    free(heap->items);
    *heap = (struct heap){0};
}
