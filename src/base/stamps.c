#include "dnsmoat/base/stamps.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/random.h"

struct stamp {
    char *path;
    uint64_t state;
};

static uint64_t digest(const void *data, size_t size)
{
    return hash_bytes(&(struct hash_key){0}, data, size);
}

/* The inode tells a swapped link, and the change time a copy that kept its modification time. */
static uint64_t state_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (uint64_t)errno;
    /* A pipe's times move as it is read. */
    if (!S_ISREG(status.st_mode))
        return status.st_mode;
    const uint64_t marks[] = {
        status.st_dev,
        status.st_ino,
        (uint64_t)status.st_size,
        (uint64_t)status.st_mtim.tv_sec,
        (uint64_t)status.st_mtim.tv_nsec,
        (uint64_t)status.st_ctim.tv_sec,
        (uint64_t)status.st_ctim.tv_nsec,
    };
    return digest(marks, sizeof(marks));
}

static void append(struct stamps *stamps, const char *path, uint64_t state)
{
    stamps->items =
        memory_grow(stamps->items, &stamps->capacity, stamps->count + 1, sizeof(*stamps->items));
    stamps->items[stamps->count++] = (struct stamp){memory_text(path), state};
}

void stamps_add(struct stamps *stamps, const char *path)
{
    append(stamps, path, state_of(path));
}

void stamps_copy(struct stamps *to, const struct stamps *from)
{
    stamps_free(to);
    for (size_t i = 0; i < from->count; i++)
        append(to, from->items[i].path, from->items[i].state);
}

void stamps_free(struct stamps *stamps)
{
    for (size_t i = 0; i < stamps->count; i++)
        free(stamps->items[i].path);
    free(stamps->items);
    *stamps = (struct stamps){0};
}

uint64_t stamps_difference(const struct stamps *stamps)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < stamps->count; i++) {
        const uint64_t step[] = {state_of(stamps->items[i].path), i, difference};
        if (step[0] != stamps->items[i].state)
            difference = digest(step, sizeof(step)) | 1;
    }
    return difference;
}
