#include "dnsmoat/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/memory.h"

#define DURATION_LIMIT (36525 * DAY)
#define SIZE_LIMIT (GIB * MIB)

struct unit {
    const char *name;
    int64_t worth;
};

static const struct unit size_units[] = {
    {"", 1},
    {"B", 1},
    {"K", KIB},
    {"KiB", KIB},
    {"kB", 1000},
    {"M", MIB},
    {"MiB", MIB},
    {"MB", 1000000},
    {"G", GIB},
    {"GiB", GIB},
    {"T", KIB *GIB},
    {"TiB", KIB *GIB},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {NULL, 0},
};

/* The first five, largest first, are the ones written. */
static const struct unit time_units[] = {
    {"d", DAY},          {"h", HOUR},    {"m", MINUTE},   {"s", SECOND},
    {"ms", MILLISECOND}, {"w", 7 * DAY}, {"min", MINUTE}, {NULL, 0},
};

bool number_parse(const char *text, uint64_t most, uint64_t *value)
{
    uint64_t total = 0;
    if (*text == '\0')
        return false;
    for (; *text != '\0'; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (!isdigit((unsigned char)*text) || digit > most || total > (most - digit) / 10)
            return false;
        total = total * 10 + digit;
    }
    *value = total;
    return true;
}

/* Takes a decimal number and the unit after it. */
static bool take_amount(const char **text, const struct unit *units, long double *amount)
{
    const char *at = *text;
    long double digits = 0;
    long double divisor = 1;
    if (!isdigit((unsigned char)*at))
        return false;
    for (; isdigit((unsigned char)*at); at++)
        digits = digits * 10 + (*at - '0');
    if (at[0] == '.' && isdigit((unsigned char)at[1])) {
        for (at++; isdigit((unsigned char)*at); at++) {
            digits = digits * 10 + (*at - '0');
            divisor *= 10;
        }
    }
    size_t length = strcspn(at, "0123456789");
    for (; units->name != NULL; units++) {
        if (strlen(units->name) == length && strncasecmp(at, units->name, length) == 0) {
            *amount = digits * units->worth / divisor;
            *text = at + length;
            return true;
        }
    }
    return false;
}

bool size_parse(const char *text, uint64_t *bytes)
{
    long double amount = 0;
    if (!take_amount(&text, size_units, &amount) || *text != '\0' || !(amount <= SIZE_LIMIT))
        return false;
    *bytes = (uint64_t)amount;
    return true;
}

bool duration_parse(const char *text, int64_t *duration)
{
    uint64_t seconds = 0;
    if (number_parse(text, DURATION_LIMIT / SECOND, &seconds)) {
        *duration = (int64_t)seconds * SECOND;
        return true;
    }
    long double total = 0;
    do {
        long double amount = 0;
        if (!take_amount(&text, time_units, &amount))
            return false;
        total += amount;
    } while (*text != '\0');
    if (!(total <= DURATION_LIMIT))
        return false;
    *duration = (int64_t)total;
    return true;
}

const char *size_format(uint64_t bytes, char text[UNIT_TEXT_SIZE])
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t step = 0;
    uint64_t worth = 1;
    for (; step + 1 < ARRAY_LENGTH(names) && bytes / worth >= KIB; step++)
        worth *= KIB;
    snprintf(text, UNIT_TEXT_SIZE, "%.*f %s", bytes % worth != 0, (double)bytes / (double)worth,
             names[step]);
    return text;
}

const char *duration_format(int64_t duration, char text[UNIT_TEXT_SIZE])
{
    const struct unit *unit = time_units;
    if (duration < MILLISECOND) {
        text_copy(text, UNIT_TEXT_SIZE, "0s");
        return text;
    }
    while (duration < unit->worth)
        unit++;
    int length =
        snprintf(text, UNIT_TEXT_SIZE, "%" PRId64 "%s", duration / unit->worth, unit->name);
    int64_t rest = unit->worth > SECOND ? duration % unit->worth / unit[1].worth : 0;
    if (rest > 0)
        snprintf(text + length, UNIT_TEXT_SIZE - (size_t)length, "%d%s", (int)rest, unit[1].name);
    return text;
}
