/* Growing text or bytes. A zeroed buffer is empty and ready; `data` is kept NUL-terminated. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "dnsmoat/base/memory.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vformat(struct buffer *buffer, const char *format, va_list values) PRINTF_LIKE(2, 0);

/*
 * Adds text that is about to reach a terminal. Control characters, invisible and
 * direction-changing characters, and bytes that are not UTF-8 become \DDD.
 */
void buffer_add_printable(struct buffer *buffer, const char *text);

/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* The length of the well-formed UTF-8 character at `text`, whose value goes to `code`; or 0. */
size_t utf8_decode(const char *text, unsigned *code);
