/* LOC records (RFC 1876). ldns checks no range, and misreads angles that leave out their minutes.
 */
#pragma once

#include "entry.h"

enum {
    LOCATION_SIZE = 16
};

/* Takes words from the entry. Reports nothing. */
bool location_read(struct entry *entry, uint8_t data[LOCATION_SIZE]);
