/*
 * All byte arithmetic. A cursor remembers failure: a read past the end gives zeroes, a write past
 * the end does nothing, and `failed` stays set, so a caller checks once after a run of calls.
 * Numbers are in network order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

struct writer {
    uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
};

static inline struct reader reader_over(const void *data, size_t size)
{
    return (struct reader){.data = data, .size = size};
}

static inline size_t reader_left(const struct reader *reader)
{
    return reader->size - reader->position;
}

/* The next `count` bytes, in place; NULL if there are fewer. */
static inline const uint8_t *read_bytes(struct reader *reader, size_t count)
{
    if (reader->failed || count > reader_left(reader)) {
        reader->failed = true;
        return NULL;
    }
    reader->position += count;
    return reader->data + reader->position - count;
}

static inline uint8_t read_u8(struct reader *reader)
{
    const uint8_t *bytes = read_bytes(reader, 1);
    return bytes != NULL ? bytes[0] : 0;
}

static inline uint16_t read_u16(struct reader *reader)
{
    const uint8_t *bytes = read_bytes(reader, 2);
    return bytes != NULL ? (uint16_t)(bytes[0] << 8 | bytes[1]) : 0;
}

static inline uint32_t read_u32(struct reader *reader)
{
    uint32_t high = read_u16(reader);
    return high << 16 | read_u16(reader);
}

static inline uint64_t read_u64(struct reader *reader)
{
    uint64_t high = read_u32(reader);
    return high << 32 | read_u32(reader);
}

static inline struct writer writer_over(void *data, size_t size)
{
    return (struct writer){.data = data, .size = size};
}

static inline void write_bytes(struct writer *writer, const void *data, size_t count)
{
    if (writer->failed || count > writer->size - writer->position) {
        writer->failed = true;
        return;
    }
    if (count > 0)
        memcpy(writer->data + writer->position, data, count);
    writer->position += count;
}

static inline void write_u8(struct writer *writer, uint8_t value)
{
    write_bytes(writer, &value, 1);
}

static inline void write_u16(struct writer *writer, uint16_t value)
{
    const uint8_t bytes[] = {(uint8_t)(value >> 8), (uint8_t)value};
    write_bytes(writer, bytes, sizeof(bytes));
}

static inline void write_u32(struct writer *writer, uint32_t value)
{
    write_u16(writer, (uint16_t)(value >> 16));
    write_u16(writer, (uint16_t)value);
}

static inline void write_u64(struct writer *writer, uint64_t value)
{
    write_u32(writer, (uint32_t)(value >> 32));
    write_u32(writer, (uint32_t)value);
}

/* Goes back to an earlier position and forgets any failure since. */
static inline void writer_rewind(struct writer *writer, size_t position)
{
    writer->position = position;
    writer->failed = false;
}
