// A request holds its resized pictures while it waits, and a file of a few bytes may be resized to megabytes. So the
// pixels that all requests of a process hold are counted. Any thread may call these.
#pragma once

#include "base/error.h"

enum { ALLOWED_PIXELS = 1 << 30 };

// A claim with no other beside it is always granted, as the context bounds it.
bool allowance_claim(size_t pixels, gnl_error *error);
void allowance_return(size_t pixels);
