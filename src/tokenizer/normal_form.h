// Unicode's normal forms: NFC, NFD, NFKC and NFKD.
#pragma once

#include "base/text.h"

// `piece` is valid UTF-8. Sets `out->failed` when memory runs out.
void normal_form_append(span piece, bool compose, bool compatible, text *out);
