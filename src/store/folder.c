#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/store/runs.h"
#include "dnsmoat/store/store.h"

#define LOCK_FILE_TIMEOUT (30 * SECOND)
/* A daemon that was just killed keeps its lock until the kernel has taken it apart. */
#define DAEMON_TIMEOUT (300 * MILLISECOND)
#define LOCK_RETRY (5 * MILLISECOND)

static const char *const side_suffixes[] = {"-wal", "-shm", "-journal"};

bool store_make_folder(const char *path, struct error *error)
{
    char *partial = memory_format("%s/", path);
    bool made = true;
    for (char *slash = strchr(partial + 1, '/'); made && slash != NULL;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, S_IRWXU) != 0 && errno != EEXIST)
            made = error_set(error, "cannot create the folder %s: %s", partial, strerror(errno));
        *slash = '/';
    }
    free(partial);
    return made;
}

static bool lock_within(int descriptor, int64_t timeout)
{
    int64_t deadline = clock_now().steady + timeout;
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || clock_now().steady >= deadline)
            return false;
        usleep(LOCK_RETRY);
    }
    return true;
}

static int open_own_file(const struct folder *folder, const char *path, int flags,
                         struct error *error)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, S_IRUSR | S_IWUSR);
    if (file < 0) {
        error_set(error, "cannot create %s: %s", path, strerror(errno));
        return -1;
    }
    struct stat owner;
    bool give_away = geteuid() == 0 && fstat(folder->descriptor, &owner) == 0 && owner.st_uid != 0;
    if (!give_away || fchown(file, owner.st_uid, owner.st_gid) == 0)
        return file;
    error_set(error, "cannot prepare %s: %s", path, strerror(errno));
    close(file);
    return -1;
}

int folder_create_file(const struct folder *folder, const char *path, struct error *error)
{
    return open_own_file(folder, path, O_TRUNC, error);
}

bool store_is_at(int descriptor, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static bool take(struct folder *folder, int64_t timeout, bool *busy, struct error *error)
{
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->descriptor < 0)
        return error_set(error, "cannot open the state folder %s: %s", folder->path,
                         strerror(errno));
    char *path = memory_format("%s/lock", folder->path);
    /* Not emptied: with a wrong --state it is another program's. */
    folder->lock_file = open_own_file(folder, path, 0, error);
    free(path);
    if (folder->lock_file < 0)
        return false;
    if (!lock_within(folder->lock_file, LOCK_FILE_TIMEOUT))
        return error_set(error, "cannot lock %s/lock: %s", folder->path, strerror(errno));
    /* It may have been pruned during the wait, and another made under its name. */
    if (!store_is_at(folder->descriptor, folder->path)) {
        *busy = true;
        return error_set(error, "the state folder %s was moved or removed", folder->path);
    }
    if (lock_within(folder->descriptor, timeout))
        return true;
    *busy = errno == EWOULDBLOCK;
    if (*busy)
        return error_set(error, "another dnsmoat is already using the state folder %s",
                         folder->path);
    return error_set(error, "cannot lock the state folder %s: %s", folder->path, strerror(errno));
}

bool folder_take_for_daemon(struct folder *folder, const char *path, struct error *error)
{
    *folder = (struct folder){memory_text(path), -1, -1};
    bool busy = false;
    if (!store_make_folder(path, error) || !take(folder, DAEMON_TIMEOUT, &busy, error))
        return false;
    close(folder->lock_file);
    folder->lock_file = -1;
    return true;
}

bool folder_take_briefly(struct folder *folder, const char *path, bool *busy, struct error *error)
{
    *folder = (struct folder){memory_text(path), -1, -1};
    *busy = false;
    return take(folder, 0, busy, error);
}

void folder_release(struct folder *folder)
{
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    if (folder->lock_file >= 0)
        close(folder->lock_file);
    free(folder->path);
}

bool store_is_in_use(const char *path)
{
    struct folder folder;
    struct error ignored;
    bool busy = false;
    folder_take_briefly(&folder, path, &busy, &ignored);
    folder_release(&folder);
    return busy;
}

bool store_is_state_folder(const char *folder)
{
    return file_size(folder, "/" STATE_FILE) >= 0 || errno == EACCES ||
           file_size(folder, "/" RING_FILE) >= 0 || file_size(folder, "/" NAMED_RUNS_FOLDER) >= 0 ||
           file_size(folder, "/" RUN_LOCK_FILE) >= 0;
}

bool folder_install(const struct folder *folder, const char *draft, const char *path,
                    struct error *error)
{
    return (rename(draft, path) == 0 && fsync(folder->descriptor) == 0) ||
           error_set(error, "cannot create %s: %s", path, strerror(errno));
}

static bool rename_with_suffix(const char *from, const char *to, const char *suffix)
{
    char *old_path = memory_format("%s%s", from, suffix);
    char *new_path = memory_format("%s%s", to, suffix);
    bool renamed = rename(old_path, new_path) == 0 || errno == ENOENT;
    free(old_path);
    free(new_path);
    return renamed;
}

bool file_set_aside(const char *path, const char *why, struct error *error)
{
    time_t now = time(NULL);
    struct tm parts = {0};
    char stamp[TIME_TEXT_SIZE];
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    char *aside = memory_format("%s.damaged-%s", path, stamp);
    for (unsigned copy = 2; access(aside, F_OK) == 0; copy++) {
        free(aside);
        aside = memory_format("%s.damaged-%s-%u", path, stamp, copy);
    }
    /* The main file goes last, so that a kill leaves no side file to meet its successor. */
    bool moved = true;
    for (size_t i = 0; moved && i < ARRAY_LENGTH(side_suffixes); i++)
        moved = rename_with_suffix(path, aside, side_suffixes[i]);
    moved = moved && rename_with_suffix(path, aside, "");
    if (moved)
        say(SAY_WARNING, "%s; it has been set aside as %s", why, aside);
    else
        error_set(error, "cannot set the damaged %s aside: %s", path, strerror(errno));
    free(aside);
    return moved;
}

void file_remove_side_files(const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(side_suffixes); i++) {
        char *side = memory_format("%s%s", path, side_suffixes[i]);
        unlink(side);
        free(side);
    }
}

int64_t file_size(const char *path, const char *suffix)
{
    char *whole = memory_format("%s%s", path, suffix);
    struct stat status;
    int64_t size = stat(whole, &status) == 0 ? status.st_size : -1;
    free(whole);
    return size;
}
