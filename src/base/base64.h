// Base64, in the standard alphabet of RFC 4648.
#pragma once

#include "base/text.h"

void base64_encode(span bytes, text *out);
// Takes the alphabet for URLs too, passes over white space, and does without padding. False at any other character;
// check `out->failed` too.
bool base64_decode(span digits, text *out);
