/*
 * Queries and upstream replies through the engine. The input is a series of steps: a byte of flags,
 * a 16-bit size, and a packet.
 */
#include "world.h"

enum {
    STEP_CLIENT = 0x03,
    STEP_TCP = 0x04,
    STEP_SCRIPT = 0x08, /* the packet is what the upstream says from now on */
    STEP_WAIT_SHIFT = 4,
    STEP_LIMIT = 64,
};

void fuzz_engine(struct reader input, const char *format)
{
    static const int64_t waits[] = {0, 10 * MILLISECOND, 3 * SECOND, 25 * HOUR};
    (void)format;
    struct world *world = world_create();
    for (int step = 0; step < STEP_LIMIT && reader_left(&input) > 0; step++) {
        uint8_t flags = read_u8(&input);
        struct reader packet = take_sized(&input);
        if ((flags & STEP_SCRIPT) != 0)
            world->script = packet;
        else
            world_query(world, flags & STEP_CLIENT,
                        (flags & STEP_TCP) != 0 ? TRANSPORT_TCP : TRANSPORT_UDP, packet);
        int64_t wait = waits[(flags >> STEP_WAIT_SHIFT) % ARRAY_LENGTH(waits)];
        /* A lease takes a tick, a commit and a fetch. */
        for (int round = 0; wait > 0 && round < 3; round++)
            world_wait(world, round == 0 ? wait : 10 * MILLISECOND);
    }
    world_free(world);
}
