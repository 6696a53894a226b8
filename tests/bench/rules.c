/* Loads COUNT `.name` rules with `prefetch off`, and times loading and matching in CPU time. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "dnsmoat/base/units.h"
#include "dnsmoat/policy/policy.h"

enum {
    NAME_COUNT = 100000,
    ROUNDS = 20,
};

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static struct policy *load(size_t count)
{
    FILE *file = tmpfile();
    if (file == NULL)
        return NULL;
    fputs("upstream main 127.0.0.2\nprefetch off\n", file);
    for (size_t i = 0; i < count; i++)
        fprintf(file, ".site%zu.example\n", i);
    fflush(file);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
    struct report report = {0};
    double start = cpu_seconds();
    struct policy *policy = policy_load(&(struct policy_sources){.file = path}, 0, &report);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("load: %.2f s, peak %ld MiB\n", cpu_seconds() - start, usage.ru_maxrss / 1024);
    report_print(&report);
    report_free(&report);
    fclose(file);
    return policy;
}

static void time_matches(const struct policy *policy, size_t count, const char *stem)
{
    struct arena arena = {0};
    const uint8_t **names = (const uint8_t **)arena_take(&arena, NAME_COUNT * sizeof(*names));
    for (size_t i = 0; i < NAME_COUNT; i++) {
        char text[64];
        struct name name;
        snprintf(text, sizeof(text), "www.%s%zu.example", stem, i * 7919 % count);
        name_parse(&name, text);
        names[i] = arena_copy(&arena, name.wire, name.length);
    }
    size_t matched = 0;
    double start = cpu_seconds();
    for (size_t i = 0; i < ROUNDS * NAME_COUNT; i++)
        matched += policy_match(policy, policy->top, names[i % NAME_COUNT], TYPE_A, 0).rule != NULL;
    printf("match: %.0f ns, %zu%% listed\n", (cpu_seconds() - start) * 1e9 / (ROUNDS * NAME_COUNT),
           100 * matched / (ROUNDS * NAME_COUNT));
    arena_free(&arena);
}

int main(int count, char **words)
{
    uint64_t rules = 0;
    if (count != 2 || !number_parse(words[1], UINT32_MAX, &rules) || rules == 0) {
        fprintf(stderr, "usage: %s COUNT\n", words[0]);
        return EXIT_USAGE;
    }
    struct policy *policy = load(rules);
    if (policy == NULL)
        return EXIT_BROKEN;
    time_matches(policy, rules, "site");
    time_matches(policy, rules, "other");
    policy_free(policy);
    return EXIT_DONE;
}
