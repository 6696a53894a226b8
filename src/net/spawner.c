#include "dnsmoat/net/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dnsmoat/base/memory.h"
#include "dnsmoat/base/report.h"

enum verb {
    VERB_ANNOUNCE, /* the only one with no receipt */
    VERB_START,
    VERB_COLLECT,
    VERB_KILL,
};

struct order {
    int verb;
    pid_t process;
    char program[PATH_MAX];
};

/* Sent along with VERB_START. */
struct streams {
    int input;
    int errors;
};

union ancillary {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct streams))];
};

struct receipt {
    int error; /* EAGAIN for a run that is not over */
    int value; /* a process, or its status */
};

struct spawner {
    char program[PATH_MAX];
    pid_t runs[SPAWNER_RUN_LIMIT]; /* 0 for a free place */
    spawner_confirm_function *confirm;
    void *context;
};

static bool admit(struct spawner *spawner, const char *program)
{
    if (program[0] == '\0' ||
        (strcmp(program, spawner->program) != 0 && !spawner->confirm(spawner->context, program)))
        return false;
    text_copy(spawner->program, sizeof(spawner->program), program);
    return true;
}

static pid_t *find_run(struct spawner *spawner, pid_t process)
{
    for (size_t i = 0; i < SPAWNER_RUN_LIMIT; i++) {
        if (spawner->runs[i] == process)
            return &spawner->runs[i];
    }
    return NULL;
}

static int spawn(char *program, int input, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    /* Agents cause events, so the program's output must not fill what the daemon writes to. */
    if (!say_has_room()) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    char *const arguments[] = {program, NULL};
    int status = posix_spawn(process, program, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static struct receipt start(struct spawner *spawner, const char *program, struct streams streams)
{
    pid_t *place = find_run(spawner, 0);
    if (place == NULL)
        return (struct receipt){.error = EAGAIN};
    if (!admit(spawner, program))
        return (struct receipt){.error = EKEYREJECTED};
    /* The daemon may have redirected its own since the fork. */
    dup2(streams.errors, STDERR_FILENO);
    pid_t process = 0;
    int error = spawn(spawner->program, streams.input, &process);
    *place = error == 0 ? process : 0;
    return (struct receipt){error, process};
}

static struct receipt carry_out(struct spawner *spawner, const struct order *order,
                                struct streams streams)
{
    if (order->verb == VERB_START)
        return start(spawner, order->program, streams);
    pid_t *run = order->process > 0 ? find_run(spawner, order->process) : NULL;
    if (run == NULL)
        return (struct receipt){.error = ESRCH};
    if (order->verb == VERB_KILL)
        return (struct receipt){.error = kill(-*run, SIGKILL) == 0 ? 0 : errno};
    int status = 0;
    if (waitpid(*run, &status, WNOHANG) == 0)
        return (struct receipt){.error = EAGAIN};
    *run = 0;
    return (struct receipt){.value = status};
}

static bool receive_order(int socket, struct order *order, struct streams *streams)
{
    union ancillary ancillary;
    struct msghdr message = {.msg_iov = &(struct iovec){order, sizeof(*order)},
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = sizeof(ancillary)};
    if (recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != sizeof(*order))
        return false;
    order->program[sizeof(order->program) - 1] = '\0';
    *streams = (struct streams){-1, -1};
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header == NULL)
        return true;
    if (header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof(*streams)))
        return false;
    memcpy(streams, CMSG_DATA(header), sizeof(*streams));
    return true;
}

void spawner_serve(int socket, const char *program, spawner_confirm_function *confirm,
                   void *context)
{
    struct spawner spawner = {.confirm = confirm, .context = context};
    text_copy(spawner.program, sizeof(spawner.program), program != NULL ? program : "");
    struct order order;
    struct streams streams;
    while (receive_order(socket, &order, &streams)) {
        if (order.verb == VERB_ANNOUNCE) {
            admit(&spawner, order.program);
        } else {
            struct receipt receipt = carry_out(&spawner, &order, streams);
            send(socket, &receipt, sizeof(receipt), MSG_NOSIGNAL);
        }
        if (streams.input >= 0) {
            close(streams.input);
            close(streams.errors);
        }
    }
}

void spawner_announce(int socket, const char *program)
{
    struct order order = {.verb = VERB_ANNOUNCE};
    text_copy(order.program, sizeof(order.program), program);
    send(socket, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct receipt ask(int socket, struct order *order, const struct streams *streams)
{
    union ancillary ancillary = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){order, sizeof(*order)}, .msg_iovlen = 1};
    if (streams != NULL) {
        ancillary.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(*streams)),
                                            .cmsg_level = SOL_SOCKET,
                                            .cmsg_type = SCM_RIGHTS};
        memcpy(ancillary.bytes + CMSG_LEN(0), streams, sizeof(*streams));
        message.msg_control = &ancillary;
        message.msg_controllen = sizeof(ancillary);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0)
        return (struct receipt){errno, -1};
    struct receipt receipt;
    if (TEMP_FAILURE_RETRY(recv(socket, &receipt, sizeof(receipt), 0)) != sizeof(receipt))
        return (struct receipt){EPIPE, -1};
    return receipt;
}

int spawner_start(int socket, const char *program, int input, pid_t *process)
{
    struct order order = {.verb = VERB_START};
    text_copy(order.program, sizeof(order.program), program);
    struct receipt receipt = ask(socket, &order, &(struct streams){input, STDERR_FILENO});
    *process = receipt.value;
    return receipt.error;
}

bool spawner_collect(int socket, pid_t process, int *status)
{
    struct receipt receipt = ask(socket, &(struct order){VERB_COLLECT, process, ""}, NULL);
    *status = receipt.error == 0 ? receipt.value : -1;
    return receipt.error != EAGAIN;
}

void spawner_kill(int socket, pid_t process)
{
    ask(socket, &(struct order){VERB_KILL, process, ""}, NULL);
}
