#include <string.h>

#include "internal.h"

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(HANDED_LIMIT * sizeof(int))];
};

bool channel_send(int channel, int number)
{
    return send(channel, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number);
}

bool channel_receive(int channel, int *number)
{
    return recv(channel, number, sizeof(*number), 0) == sizeof(*number);
}

bool channel_hand_over(int channel, const struct error *error, const int *descriptors, size_t count)
{
    union rights rights = {.bytes = {0}};
    struct iovec part = {(void *)error, sizeof(*error)};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (count > 0) {
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), descriptors, count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return sendmsg(channel, &message, MSG_NOSIGNAL) > 0;
}

bool channel_take_over(int channel, int *descriptors, size_t count, struct error *error)
{
    union rights rights = {.bytes = {0}};
    struct iovec part = {error, sizeof(*error)};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};
    if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) != sizeof(*error))
        return error_set(error, "the sandbox ended while it was being made");
    if (rights.header.cmsg_len != CMSG_LEN(count * sizeof(int)))
        return false;
    memcpy(descriptors, CMSG_DATA(&rights.header), count * sizeof(int));
    return true;
}
