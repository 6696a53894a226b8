/*
 * For LD_PRELOAD: each sync takes as many milliseconds more as the file $SLOW_SYNC has bytes, waits
 * for as long as $HELD_SYNC exists, and fails if $BROKEN_SYNC does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* -1 if there is no such file. */
static off_t size_of(const char *variable)
{
    struct stat status;
    const char *path = getenv(variable);
    return path != NULL && stat(path, &status) == 0 ? status.st_size : -1;
}

static int sync_slowly(const char *name, int descriptor)
{
    off_t delay = size_of("SLOW_SYNC");
    if (delay > 0)
        usleep((useconds_t)delay * 1000);
    while (size_of("HELD_SYNC") >= 0)
        usleep(1000);
    if (size_of("BROKEN_SYNC") >= 0) {
        errno = EIO;
        return -1;
    }
    int (*real)(int) = (int (*)(int))dlsym(RTLD_NEXT, name);
    return real(descriptor);
}

int fsync(int descriptor)
{
    return sync_slowly("fsync", descriptor);
}

int fdatasync(int descriptor)
{
    return sync_slowly("fdatasync", descriptor);
}
