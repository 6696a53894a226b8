#include "bucket.h"

#include <math.h>

#include "dnsmoat/base/clock.h"

enum {
    MILLIBITS = 1000
};

/* Every rounding here is against the agent. */
static int64_t millibits_spent(const struct bucket *bucket, int64_t now)
{
    if (now >= bucket->until)
        return 0;
    if (now <= bucket->since)
        return bucket->millibits;
    double share = (double)(bucket->until - now) / (double)(bucket->until - bucket->since);
    return (int64_t)ceil((double)bucket->millibits * share);
}

uint64_t bucket_spent(const struct bucket *bucket, int64_t now)
{
    return (uint64_t)(millibits_spent(bucket, now) + MILLIBITS - 1) / MILLIBITS;
}

void bucket_pay(struct bucket *bucket, uint64_t size, uint32_t bits, int64_t now)
{
    bucket->millibits = millibits_spent(bucket, now) + (int64_t)bits * MILLIBITS;
    bucket->since = now;
    double days = (double)bucket->millibits / MILLIBITS / (double)size;
    bucket->until = now + (int64_t)ceil(days * DAY);
}

struct bucket bucket_drained(uint64_t size, int64_t time)
{
    return (struct bucket){(int64_t)size * MILLIBITS, time, time + DAY};
}
