/* Files as they were just before they were read, so that a later change can be told. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed list is empty and ready. */
struct stamps {
    struct stamp *items;
    size_t count;
    size_t capacity;
};

/* The file need not exist: its coming is then the change. Links are followed. */
void stamps_add(struct stamps *stamps, const char *path);
/* Replaces what `to` held. */
void stamps_copy(struct stamps *to, const struct stamps *from);
void stamps_free(struct stamps *stamps);

/* 0 while every file is as it was; else a number that stays the same until one changes again. */
uint64_t stamps_difference(const struct stamps *stamps);
