#include "supervisor.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/report.h"

static bool open_socket(struct supervisor *supervisor, const char *name, struct error *error)
{
    size_t length = strlen(name);
    if ((name[0] != '/' && name[0] != '@') || length >= sizeof(supervisor->address.sun_path))
        return error_set(error, "it is no path or abstract name of a socket");
    supervisor->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (supervisor->socket < 0)
        return error_set(error, "%s", strerror(errno));
    /* A busy manager is worth a wait, since it kills a service that never reports. */
    struct timeval patience = {.tv_sec = 1};
    setsockopt(supervisor->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    supervisor->address.sun_family = AF_UNIX;
    memcpy(supervisor->address.sun_path, name, length + 1);
    if (name[0] == '@')
        supervisor->address.sun_path[0] = '\0';
    supervisor->address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return true;
}

void supervisor_open(struct supervisor *supervisor)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct error error;
    if (name != NULL && name[0] != '\0' && !open_socket(supervisor, name, &error))
        say(SAY_WARNING, "cannot use NOTIFY_SOCKET=%s: %s", name, error.text);
    unsetenv("NOTIFY_SOCKET");
}

void supervisor_close(struct supervisor *supervisor)
{
    if (supervisor->address_size > 0)
        close(supervisor->socket);
    supervisor->address_size = 0;
}

static void tell(const struct supervisor *supervisor, const char *message)
{
    if (supervisor->address_size == 0)
        return;
    ssize_t sent = TEMP_FAILURE_RETRY(
        sendto(supervisor->socket, message, strlen(message), MSG_NOSIGNAL,
               (const struct sockaddr *)&supervisor->address, supervisor->address_size));
    if (sent < 0)
        say(SAY_WARNING, "cannot notify the service manager: %s", strerror(errno));
}

void supervisor_ready(const struct supervisor *supervisor, const char *status)
{
    char *message = memory_format("READY=1\nSTATUS=%s", status);
    tell(supervisor, message);
    free(message);
}

/* Type=notify-reload compares the time with its own reading of this very clock. */
void supervisor_reloading(const struct supervisor *supervisor)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char *message = memory_format("RELOADING=1\nMONOTONIC_USEC=%jd",
                                  (intmax_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
    tell(supervisor, message);
    free(message);
}

void supervisor_stopping(const struct supervisor *supervisor)
{
    tell(supervisor, "STOPPING=1\nSTATUS=Stopping");
}
