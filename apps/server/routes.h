// What each path serves.
#pragma once

#include "server/exchange.h"

route route_find(const char *path);
