// Symbolic links, as the operating system stores them.
#pragma once

#include "base/text.h"

// Appends what the link at `path` holds. False when it is no link, and always on Windows.
bool platform_read_link(const char *path, text *target);
