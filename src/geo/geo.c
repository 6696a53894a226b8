#include "dnsmoat/geo/geo.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <maxminddb.h>

#include "dnsmoat/base/units.h"

#define FILE_SIZE_LIMIT (2 * GIB)

enum {
    DATABASE_LIMIT = 16,
    /* Search tree nodes examined for a usable entry before a file is called useless. */
    PROBE_LIMIT = 100000,
};

struct geo {
    MMDB_s databases[DATABASE_LIMIT];
    size_t count;
};

/* Where the layouts of MaxMind and DB-IP, then IPinfo and ip-location-db, keep each fact. */
static const char *const asn_paths[][3] = {
    {"autonomous_system_number"},
    {"traits", "autonomous_system_number"},
    {"asn"},
};
static const char *const country_paths[][3] = {
    {"country", "iso_code"},
    {"country_code"},
    {"country"},
};

struct geo *geo_create(void)
{
    return memory_zeroed(1, sizeof(struct geo));
}

void geo_free(struct geo *geo)
{
    if (geo == NULL)
        return;
    for (size_t i = 0; i < geo->count; i++)
        MMDB_close(&geo->databases[i]);
    free(geo);
}

static bool find_value(MMDB_entry_s *entry, const char *const *path, MMDB_entry_data_s *value)
{
    return MMDB_aget_value(entry, value, path) == MMDB_SUCCESS && value->has_data;
}

/* A number, or text such as "AS64500". */
static uint32_t asn_of(const MMDB_entry_data_s *value)
{
    char text[sizeof("AS4294967295")] = "";
    uint64_t number = 0;
    if (value->type == MMDB_DATA_TYPE_UINT32)
        return value->uint32;
    if (value->type == MMDB_DATA_TYPE_UINT16)
        return value->uint16;
    if (value->type != MMDB_DATA_TYPE_UTF8_STRING || value->data_size >= sizeof(text))
        return 0;
    memcpy(text, value->utf8_string, value->data_size);
    bool parsed = strncmp(text, "AS", 2) == 0 && number_parse(text + 2, UINT32_MAX, &number);
    return parsed ? (uint32_t)number : 0;
}

static bool is_capital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static bool is_country(const MMDB_entry_data_s *value)
{
    return value->type == MMDB_DATA_TYPE_UTF8_STRING && value->data_size == 2 &&
           is_capital(value->utf8_string[0]) && is_capital(value->utf8_string[1]);
}

/* Fills in the members that are still unknown. */
static void read_entry(MMDB_entry_s *entry, struct location *location)
{
    MMDB_entry_data_s value;
    for (size_t i = 0; i < ARRAY_LENGTH(asn_paths) && location->asn == 0; i++) {
        if (find_value(entry, asn_paths[i], &value))
            location->asn = asn_of(&value);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(country_paths) && location->country[0] == '\0'; i++) {
        if (find_value(entry, country_paths[i], &value) && is_country(&value))
            memcpy(location->country, value.utf8_string, 2);
    }
}

static bool check_contents(const MMDB_s *database, const char *path, struct error *error)
{
    struct location location = {0};
    uint32_t count = SMALLER(database->metadata.node_count, (uint32_t)PROBE_LIMIT);
    for (uint32_t i = 0; i < count; i++) {
        MMDB_search_node_s node;
        if (MMDB_read_node(database, i, &node) != MMDB_SUCCESS)
            break;
        if (node.left_record_type == MMDB_RECORD_TYPE_DATA)
            read_entry(&node.left_record_entry, &location);
        if (node.right_record_type == MMDB_RECORD_TYPE_DATA)
            read_entry(&node.right_record_entry, &location);
        if (location.asn != 0 || location.country[0] != '\0')
            return true;
    }
    return error_set(error,
                     "%s (of type \"%s\") holds no AS numbers or countries that can be read; use "
                     "an ASN, country or city database",
                     path, database->metadata.database_type);
}

static bool copy_file(int from, int to, const char *path, struct error *error)
{
    struct stat status;
    if (fstat(from, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a file; name a MaxMind DB (.mmdb) file", path);
    if (status.st_size == 0)
        return error_set(error, "%s is empty; download it again", path);
    if ((uint64_t)status.st_size > FILE_SIZE_LIMIT)
        return error_set(error, "%s is larger than the limit of %d GiB", path,
                         (int)(FILE_SIZE_LIMIT / GIB));
    for (off_t copied = 0; copied < status.st_size;) {
        ssize_t count = sendfile(to, from, &copied, (size_t)(status.st_size - copied));
        if (count == 0)
            return error_set(error, "%s shrank while it was being read; try again", path);
        if (count < 0 && errno != EINTR)
            return error_set(error, "cannot copy %s: %s", path, strerror(errno));
    }
    return true;
}

/* libmaxminddb opens only by name. Its mapping outlives the descriptor. */
static bool open_copy(MMDB_s *database, int copy, const char *path, struct error *error)
{
    char name[sizeof("/proc/self/fd/2147483647")];
    snprintf(name, sizeof(name), "/proc/self/fd/%d", copy);
    int status = MMDB_open(name, MMDB_MODE_MMAP, database);
    if (status == MMDB_FILE_OPEN_ERROR)
        return error_set(error, "cannot open a private copy of %s; is /proc mounted?", path);
    if (status != MMDB_SUCCESS)
        return error_set(error,
                         "%s is not a whole MaxMind DB file (%s); unpack it if it is an archive, "
                         "or download it again",
                         path, MMDB_strerror(status));
    if (check_contents(database, path, error))
        return true;
    MMDB_close(database);
    return false;
}

/* A mapping of the file itself would give garbage once overwritten, and SIGBUS once truncated. */
static bool open_privately(MMDB_s *database, int file, const char *path, struct error *error)
{
    int copy = memfd_create("geoip", MFD_CLOEXEC);
    if (copy < 0)
        return error_set(error, "cannot copy %s: %s", path, strerror(errno));
    bool opened = copy_file(file, copy, path, error) && open_copy(database, copy, path, error);
    close(copy);
    return opened;
}

bool geo_add(struct geo *geo, const char *path, struct error *error)
{
    if (geo->count == DATABASE_LIMIT)
        return error_set(error, "%s is past the limit of %d geoip files", path, DATABASE_LIMIT);
    /* Without O_NONBLOCK, a FIFO would hang the open. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return error_set(error, "cannot open %s: %s", path, strerror(errno));
    bool opened = open_privately(&geo->databases[geo->count], file, path, error);
    close(file);
    geo->count += opened;
    return opened;
}

struct location geo_locate(const struct geo *geo, const struct address *address)
{
    struct sockaddr_storage socket;
    struct endpoint endpoint = {.address = *address};
    /* The way back from a socket address turns an IPv4-mapped address into IPv4. */
    endpoint_to_socket(&endpoint, &socket);
    endpoint = endpoint_from_socket((struct sockaddr *)&socket);
    endpoint_to_socket(&endpoint, &socket);

    struct location location = {0};
    for (size_t i = 0; i < geo->count; i++) {
        int status = MMDB_SUCCESS;
        MMDB_lookup_result_s result =
            MMDB_lookup_sockaddr(&geo->databases[i], (struct sockaddr *)&socket, &status);
        if (status == MMDB_SUCCESS && result.found_entry)
            read_entry(&result.entry, &location);
    }
    return location;
}
