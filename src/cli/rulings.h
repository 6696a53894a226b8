/* What approve and reject share with review. */
#pragma once

#include "client.h"

client_printer print_ruling;
