/*
 * Keeps the targets inside a scratch folder. The linker's --wrap sends here every call by which a
 * parser turns its input into a path, opens a text file, or asks about the machine's network.
 */
#include <ftw.h>
#include <ifaddrs.h>
#include <stdlib.h>

#include "dnsmoat/base/lines.h"
#include "dnsmoat/base/paths.h"
#include "fuzz.h"

static const char *scratch_folder(void);

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(scratch_folder(), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static const char *scratch_folder(void)
{
    static char *folder;
    if (folder == NULL) {
        const char *parent = getenv("TMPDIR");
        folder = memory_format("%s/dnsmoat-fuzz-XXXXXX", parent != NULL ? parent : "/tmp");
        CHECK(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
    }
    return folder;
}

char *scratch_path(const char *name)
{
    return memory_format("%s/%s", scratch_folder(), name);
}

char *scratch_write(const char *name, const void *data, size_t size)
{
    char *path = scratch_path(name);
    /* Some file systems flush a file that is truncated and written again. */
    remove(path);
    FILE *file = fopen(path, "we");
    CHECK(file != NULL && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return path;
}

char *scratch_write_files(struct reader input)
{
    for (char name[] = "a"; name[0] <= 'd'; name[0]++) {
        struct reader part = take_until(&input, 0x1c);
        free(scratch_write(name, part.data, part.size));
    }
    return scratch_path("a");
}

__typeof__(path_beside) __wrap_path_beside;
__typeof__(path_presets) __wrap_path_presets;
__typeof__(lines_open) __wrap_lines_open, __real_lines_open;
__typeof__(getifaddrs) __wrap_getifaddrs;
unsigned __wrap_if_nametoindex(const char *name);

char *__wrap_path_beside(const char *file, const char *path)
{
    (void)file;
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    return scratch_path(strcmp(name, "..") != 0 ? name : ".");
}

char *__wrap_path_presets(void)
{
    return memory_text(scratch_folder());
}

bool __wrap_lines_open(struct lines *lines, const char *path, struct place named_at,
                       struct report *report)
{
    size_t length = strlen(scratch_folder());
    CHECK(strncmp(path, scratch_folder(), length) == 0 && strrchr(path, '/') == path + length);
    return __real_lines_open(lines, path, named_at, report);
}

int __wrap_getifaddrs(struct ifaddrs **interfaces)
{
    *interfaces = NULL;
    return 0;
}

unsigned __wrap_if_nametoindex(const char *name)
{
    return strcmp(name, "lo") == 0;
}
