/* The driver of a fuzzing build. FUZZ_TARGET names the target; without it, they are listed. */
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *chosen;

int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count;
    (void)words;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; (chosen = fuzz_target_at(i)) != NULL; i++) {
        if (name == NULL)
            puts(chosen->name);
        else if (strcmp(name, chosen->name) == 0)
            return 0;
    }
    if (name != NULL)
        say(SAY_ERROR, "no target is named '%s'", name);
    exit(name != NULL ? EXIT_USAGE : EXIT_DONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(chosen, data, size);
    return 0;
}
