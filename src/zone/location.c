#include "location.h"

#include <math.h>
#include <stdlib.h>

#define EQUATOR (UINT32_C(1) << 31)
#define LOWEST_ALTITUDE (-100000.0)

static bool take_decimal(struct entry *entry, double least, double most, const char *unit,
                         double *value)
{
    const char *word = entry_take(entry);
    if (word == NULL)
        return false;
    char *end = NULL;
    *value = strtod(word, &end);
    return end != word && end == word + strspn(word, "-.0123456789") && *value >= least &&
           *value <= most && (*end == '\0' || strcmp(end, unit) == 0);
}

/* In thousandths of an arc second. The first of the two hemispheres is the positive one. */
static bool take_angle(struct entry *entry, double most, const char *hemispheres, uint32_t *angle)
{
    const double limits[] = {most, 59, 59.999};
    const double worth[] = {3600000, 60000, 1000};
    double total = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(limits); i++) {
        double part = 0;
        if (!take_decimal(entry, 0, limits[i], "", &part) || (i < 2 && part != floor(part)))
            return false;
        total += round(part * worth[i]);
        const char *next = entry_peek(entry);
        if (next != NULL && strchr(hemispheres, next[0]) != NULL && next[1] == '\0') {
            *angle = (uint32_t)(EQUATOR + (next[0] == hemispheres[0] ? total : -total));
            entry_take(entry);
            return total <= most * worth[0];
        }
    }
    return false;
}

/* Centimetres, as one digit and a power of ten. */
static uint8_t encode_size(double metres)
{
    uint64_t digit = (uint64_t)round(metres * 100);
    uint8_t exponent = 0;
    for (; digit > 9; digit /= 10)
        exponent++;
    return (uint8_t)(digit << 4 | exponent);
}

bool location_read(struct entry *entry, uint8_t data[LOCATION_SIZE])
{
    uint32_t latitude = 0;
    uint32_t longitude = 0;
    double altitude = 0;
    if (!take_angle(entry, 90, "NS", &latitude) || !take_angle(entry, 180, "EW", &longitude) ||
        !take_decimal(entry, LOWEST_ALTITUDE, 42849672.95, "m", &altitude))
        return false;
    /* The size, then the horizontal and the vertical precision. */
    double sizes[] = {1, 10000, 10};
    struct writer out = writer_over(data, LOCATION_SIZE);
    write_u8(&out, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        if (entry_peek(entry) != NULL && !take_decimal(entry, 0, 90000000, "m", &sizes[i]))
            return false;
        write_u8(&out, encode_size(sizes[i]));
    }
    write_u32(&out, latitude);
    write_u32(&out, longitude);
    write_u32(&out, (uint32_t)round((altitude - LOWEST_ALTITUDE) * 100));
    return true;
}
