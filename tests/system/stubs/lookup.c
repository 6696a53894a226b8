/* Prints a name's addresses as the C library finds them. Exit status 2 means "no such name". */
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

int main(int count, char **arguments)
{
    if (count != 2)
        return 1;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(arguments[1], NULL, &hints, &found);
    if (error != 0) {
        fprintf(stderr, "%s\n", gai_strerror(error));
        return error == EAI_NONAME ? 2 : 1;
    }
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
        char text[64];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0)
            puts(text);
    }
    freeaddrinfo(found);
    return 0;
}
