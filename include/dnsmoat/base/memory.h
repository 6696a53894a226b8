/*
 * Allocation. Every table and queue has a limit of its own, so running out of memory is not
 * something a caller can repair: these calls end the process instead of returning NULL.
 * Release everything with free().
 */
#pragma once

#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

#define PRINTF_LIKE(index, first) __attribute__((format(printf, index, first)))

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *data, size_t size);
__attribute__((returns_nonnull)) char *memory_text(const char *text);
__attribute__((returns_nonnull)) char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* Returns `array`, moved if need be, with room for `needed` items. New room is not zeroed. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size);

/* Copies as much of `text` as fits into a field of `size` bytes, and terminates it. */
void text_copy(char *field, size_t size, const char *text);

/* Many small allocations with one lifetime. A zeroed arena is empty and ready. */
struct arena {
    struct arena_block *block;
    size_t used;
};

/* Zeroed, and aligned for any scalar or pointer. */
void *arena_take(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_text(struct arena *arena, const char *text);
void arena_free(struct arena *arena);
