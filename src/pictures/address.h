// A picture in a request is a `data:` address. No other kind is followed, so a client reaches neither the network nor
// the disk.
#pragma once

#include "base/text.h"

// Sets `bytes` to what it holds, whatever media type it claims. Free them even if this fails.
bool address_read(span address, text *bytes, gnl_error *error);
