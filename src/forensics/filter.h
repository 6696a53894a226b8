/* The options that choose rows, shared by every command. */
#pragma once

#include "dnsmoat/base/command.h"
#include "dnsmoat/dns/pattern.h"
#include "dnsmoat/store/row.h"

extern const struct command_option filter_options[];

/* A row must pass every kind of test that is given, and any one of each kind. */
struct filter {
    int64_t since;
    int64_t until;       /* the first time that is left out */
    int64_t least_score; /* LOG_ABSENT lets rows without one through */
    uint32_t verdicts;   /* a bit for each; 0 for any */
    const char **agents;
    size_t agent_count;
    struct pattern *patterns;
    size_t pattern_count;
};

/* Free the filter after a failure too. It points into the arguments. */
bool filter_parse(struct filter *filter, const struct arguments *arguments, int64_t wall,
                  struct error *error);
void filter_free(struct filter *filter);

/* What lacks a field fails a test of that field. */
bool filter_passes_row(const struct filter *filter, const struct log_row *row);
bool filter_passes_entry(const struct filter *filter, const struct log_entry *entry);
