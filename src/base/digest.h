// BLAKE2b with 256 bits of output (RFC 7693): a name for some bytes that nobody can give to other bytes.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_WORDS = 4 };

void digest_of(const void *bytes, size_t length, uint64_t digest[DIGEST_WORDS]);
