#include "dnsmoat/base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ARENA_FIRST_BLOCK = 1024,
    ARENA_LARGEST_BLOCK = 256 * 1024,
    ARENA_ALIGNMENT = sizeof(uint64_t),
};

struct arena_block {
    struct arena_block *previous;
    size_t size;
    uint64_t data[];
};

static void *or_abort(void *memory)
{
    if (memory == NULL) {
        fputs("dnsmoat: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    return or_abort(calloc(LARGER(count, 1), LARGER(size, 1)));
}

void *memory_copy(const void *data, size_t size)
{
    void *copy = or_abort(malloc(LARGER(size, 1)));
    return size > 0 ? memcpy(copy, data, size) : copy;
}

char *memory_text(const char *text)
{
    return or_abort(strdup(text));
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    return or_abort(length < 0 ? NULL : text);
}

void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return array;
    *capacity = LARGER(needed, *capacity * 2);
    return or_abort(reallocarray(array, *capacity, size));
}

void text_copy(char *field, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(field, text, length);
    field[length] = '\0';
}

void *arena_take(struct arena *arena, size_t size)
{
    size = (size + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
    if (arena->block == NULL || size > arena->block->size - arena->used) {
        size_t room = arena->block == NULL ? ARENA_FIRST_BLOCK
                                           : SMALLER(arena->block->size * 2, ARENA_LARGEST_BLOCK);
        room = LARGER(room, size);
        struct arena_block *block = memory_zeroed(1, sizeof(*block) + room);
        block->previous = arena->block;
        block->size = room;
        arena->block = block;
        arena->used = 0;
    }
    arena->used += size;
    return (char *)arena->block->data + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_take(arena, size);
    return size > 0 ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(struct arena *arena)
{
    while (arena->block != NULL) {
        struct arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    arena->used = 0;
}
