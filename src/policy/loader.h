/*
 * The state of one policy_load. Lines are read first, in any order; what they refer to is resolved
 * afterwards. Calls that return bool have reported their error by the time they return false.
 */
#pragma once

#include <sys/types.h>

#include "dnsmoat/base/units.h"
#include "dnsmoat/policy/directive.h"
#include "index.h"
#include "words.h"

enum {
    INCLUDE_DEPTH_LIMIT = 16,
    FILE_LIMIT = 20000,
    RULE_LIMIT = 5000000,
    RULES_PER_NAME_LIMIT = 64,
    PROFILE_LIMIT = 4096,
    NETWORK_LIMIT = 262144, /* for each of clients, profiles and agents */
};

/* A file being read, or the lines given with -e. */
struct source {
    const struct source *parent;
    const char *path; /* NULL for -e */
    dev_t device;
    ino_t inode;
    unsigned depth;
    bool rules_only;
    unsigned open_braces;
    bool opened_profile;
};

/* A profile=NAME whose profile may come later. */
struct profile_reference {
    const char *name;
    struct place place;
    const struct profile **target;
};

struct loader {
    struct policy *policy;
    struct policy_index *index;
    const struct policy_sources *sources;
    struct report *report;
    int64_t wall;
    struct arena scratch;

    struct source *source;
    struct section *section;
    const struct directive *directive;
    struct place place;

    size_t file_count;
    uint64_t bytes_read;
    size_t rule_count;
    bool state_only; /* lines other than `state` and `include` are passed over */
    bool state_named;
    bool stopped; /* a limit was passed, and reading on would only repeat the error */

    struct table options; /* each distinct set of an allow's options, once */
    struct stored_options *first_options;
    struct stored_options *last_options;
    struct profile_reference *references;
    size_t reference_count;
    size_t reference_capacity;
    size_t profile_capacity;
    size_t agent_capacity;
    size_t zone_capacity;
    struct place upstream_places[UPSTREAM_LIMIT];
    unsigned prefetch_limit;
    bool prefetch_off;
};

/* `words` are those after the directive's name, and end with NULL. */
typedef bool directive_reader(struct loader *loader, char **words);

struct directive {
    struct directive_help about;
    size_t least_words;
    size_t most_words;
    directive_reader *read;
    /* The bytes of struct profile that it sets, which a profile without it inherits. */
    size_t offset;
    size_t size;
};

#define loader_error(loader, ...) report_error((loader)->report, (loader)->place, __VA_ARGS__)
#define loader_warning(loader, ...) report_warning((loader)->report, (loader)->place, __VA_ARGS__)

/* directives.c */
void directive_read(struct loader *loader, char **words, size_t count);
void directives_inherit(struct section *section, const struct profile *top);
/* `known` ends with NULL, and an option that takes a value ends with '='. */
bool refuse_option(struct loader *loader, const char *word, const char *const *known);

/* source.c */
void source_read_all(struct loader *loader);
/* The path as seen from the file being read, owned by the policy; NULL after an error. */
const char *source_path(struct loader *loader, const char *text);
bool source_count_file(struct loader *loader);
directive_reader read_include, read_rules, read_preset;

/* rules.c */
directive_reader read_allow, read_deny, read_sinkhole, read_zone, read_hosts;
/* A line that starts with no directive. `guess` has been offered them all. */
bool read_bare_pattern(struct loader *loader, char **words, struct guess *guess);

/* options.c */
void options_start(struct loader *loader);
/* Equal options give the same pointer. NULL after an error. */
const struct rule_options *options_read(struct loader *loader, char **words);
void options_resolve(struct loader *loader);

/* endpoints.c */
directive_reader read_listen, read_upstream, read_metrics;
void endpoints_resolve(struct loader *loader);

/* clients.c */
directive_reader read_clients, read_agent, read_profile, read_closing_brace;
bool check_name(struct loader *loader, const char *kind, const char *name);
void refer_to_profile(struct loader *loader, const char *name, const struct profile **target);
void clients_resolve(struct loader *loader);

/* settings.c */
void settings_start(struct loader *loader);
directive_reader read_state, read_user, read_control_group, read_on_event, read_geoip, read_default,
    read_sinkhole_address, read_search, read_budget, read_budget_total, read_lease,
    read_lease_limit, read_refresh_floor, read_prefetch, read_hold_score, read_quarantine,
    read_rate_limit, read_log_limit, read_log_keep, read_stop_file, read_auto_reload, read_egress;
void settings_resolve(struct loader *loader);

/* aliases.c */
void aliases_add(struct loader *loader);
