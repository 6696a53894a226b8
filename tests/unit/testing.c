#include "testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct name test_name(const char *text)
{
    struct name name;
    if (!name_parse(&name, text))
        fail_msg("not a name: %s", text);
    return name;
}

struct address test_address(const char *text)
{
    struct address address;
    if (!address_parse(&address, text))
        fail_msg("not an address: %s", text);
    return address;
}

void assert_contains(const char *text, const char *part)
{
    if (text == NULL || strstr(text, part) == NULL)
        fail_msg("\"%s\" is not in \"%s\"", part, text != NULL ? text : "(null)");
}

/* SplitMix64. */
uint64_t test_random(uint64_t *seed)
{
    *seed += 0x9e3779b97f4a7c15U;
    uint64_t value = *seed;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

int test_enter_scratch(void **state)
{
    char *path = strdup("/tmp/dnsmoat-unit-XXXXXX");
    *state = path;
    return path != NULL && mkdtemp(path) != NULL ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int test_leave_scratch(void **state)
{
    int result = chdir("/") == 0 ? nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
    free(*state);
    return result;
}

void test_write_bytes(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void test_write_file(const char *path, const char *text)
{
    test_write_bytes(path, text, strlen(text));
}
