#pragma once

#include <stdbool.h>

/* Closes each descriptor above the standard three that `keeps` does not want. Needs /proc. */
typedef bool descriptor_filter(const void *context, int descriptor);
bool descriptors_filter(descriptor_filter *keeps, const void *context);
