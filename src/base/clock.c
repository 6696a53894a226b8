#include "dnsmoat/base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

struct moment clock_now(void)
{
    return (struct moment){read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_REALTIME)};
}

const char *time_format(int64_t wall, int decimals, char text[TIME_TEXT_SIZE])
{
    int fraction = (int)((wall % SECOND + SECOND) % SECOND);
    time_t seconds = (time_t)(wall / SECOND - (wall % SECOND < 0));
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t length = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    if (decimals == 0)
        snprintf(text + length, TIME_TEXT_SIZE - length, "Z");
    else if (decimals == 3)
        snprintf(text + length, TIME_TEXT_SIZE - length, ".%03dZ", fraction / 1000);
    else
        snprintf(text + length, TIME_TEXT_SIZE - length, ".%06dZ", fraction);
    return text;
}

static bool take(const char **text, char wanted)
{
    if (toupper((unsigned char)**text) != wanted)
        return false;
    (*text)++;
    return true;
}

static bool take_digits(const char **text, int count, int most, int *value)
{
    *value = 0;
    for (int i = 0; i < count; i++, (*text)++) {
        if (!isdigit((unsigned char)**text))
            return false;
        *value = *value * 10 + (**text - '0');
    }
    return *value <= most;
}

static bool take_date(const char **text, int64_t *wall)
{
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_digits(text, 4, 9999, &year) || !take(text, '-') ||
        !take_digits(text, 2, 12, &month) || !take(text, '-') || !take_digits(text, 2, 31, &day))
        return false;
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *wall = timegm(&parts) * SECOND;
    /* timegm turns 30 February into a day in March. */
    return parts.tm_mon == month - 1 && parts.tm_mday == day;
}

static bool take_time_of_day(const char **text, int64_t *wall)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(text, 2, 23, &hour) || !take(text, ':') || !take_digits(text, 2, 59, &minute))
        return false;
    bool has_seconds = take(text, ':');
    if (has_seconds && !take_digits(text, 2, 60, &second))
        return false;
    *wall += hour * HOUR + minute * MINUTE + second * SECOND;
    if (!has_seconds || !take(text, '.'))
        return true;
    const char *first = *text;
    for (int64_t unit = SECOND / 10; isdigit((unsigned char)**text); unit /= 10, (*text)++)
        *wall += unit * (**text - '0');
    return *text != first;
}

static bool take_offset(const char **text, int64_t *wall)
{
    if (**text == '\0' || take(text, 'Z'))
        return true;
    int sign = **text == '-' ? -1 : 1;
    int hour = 0;
    int minute = 0;
    if ((!take(text, '+') && !take(text, '-')) || !take_digits(text, 2, 23, &hour))
        return false;
    if ((take(text, ':') || **text != '\0') && !take_digits(text, 2, 59, &minute))
        return false;
    *wall -= sign * (hour * HOUR + minute * MINUTE);
    return true;
}

bool time_parse(const char *text, int64_t *wall, bool *date_only)
{
    if (!take_date(&text, wall))
        return false;
    if (date_only != NULL)
        *date_only = *text == '\0';
    if (*text == '\0')
        return true;
    return (take(&text, 'T') || take(&text, ' ')) && take_time_of_day(&text, wall) &&
           take_offset(&text, wall) && *text == '\0';
}
