/* The driver of `make check`: runs each target on corpus/TARGET.txt, an input a line. */
#include <stdlib.h>

#include "fuzz.h"

/* Undoes %XX in place, and returns the size. */
static size_t decode(char *line)
{
    size_t size = 0;
    for (const char *at = line; *at != '\n' && *at != '\0'; at++) {
        char byte = *at;
        if (byte == '%') {
            CHECK(strspn(at + 1, "0123456789ABCDEF") >= 2);
            byte = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        line[size++] = byte;
    }
    return size;
}

static void replay(const struct fuzz_target *target, const char *path)
{
    FILE *corpus = fopen(path, "re");
    CHECK(corpus != NULL);
    char *line = NULL;
    size_t capacity = 0;
    unsigned number = 0;
    while (getline(&line, &capacity, corpus) >= 0) {
        fprintf(stderr, "%s:%u\n", path, ++number);
        size_t size = decode(line);
        /* Of the exact size, so that a sanitizer sees a read past the end. */
        uint8_t *input = memory_copy(line, size);
        fuzz_run(target, input, size);
        free(input);
    }
    CHECK(number > 0);
    free(line);
    fclose(corpus);
}

int main(void)
{
    const char *top = getenv("srcdir");
    const struct fuzz_target *target = NULL;
    for (size_t i = 0; (target = fuzz_target_at(i)) != NULL; i++) {
        char *path =
            memory_format("%s/tests/fuzz/corpus/%s.txt", top != NULL ? top : ".", target->name);
        replay(target, path);
        free(path);
    }
    return EXIT_DONE;
}
