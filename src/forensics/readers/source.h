/* One place that rows come from. Each kind of source is a file in this folder. */
#pragma once

#include "../filter.h"

/* The first member of each kind's own struct. */
struct source {
    const struct source_kind *kind;
};

/* What a call returns is valid until the next. NULL is the end, or a failure. */
struct source_kind {
    /* Looks at the content. NULL for the last kind, which takes whatever is left. */
    bool (*recognises)(const char *path);
    struct source *(*open)(const char *path, struct error *error);
    void (*close)(struct source *source);
    const struct log_row *(*next_row)(struct source *source);
    /* Why reading stopped early, or NULL. */
    const char *(*failure)(const struct source *source);

    /* A kind may leave out the rest. */
    const struct log_entry *(*next_entry)(struct source *source, enum log_table table);
    /* Moves to where at least `wanted` rows that pass remain, or all; returns how many do. */
    uint64_t (*seek_near_end)(struct source *source, const struct filter *filter, uint64_t wanted);
    /* Takes in what has been added since the end was reached. */
    void (*refresh)(struct source *source);
};

extern const struct source_kind own_log_source;
