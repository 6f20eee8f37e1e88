#include "session/lookup.h"

enum { LONGEST_MATCH = 12 }; // a longer one tells no more

uint32_t lookup_draft(int32_t *tokens, uint32_t length, uint32_t shortest, uint32_t most) {
    uint32_t best = shortest - 1, source = 0;
    for (uint32_t end = length - 1; end > best && best < LONGEST_MATCH; end--) {
        uint32_t match = 0;
        while (match < end && match < LONGEST_MATCH && tokens[end - 1 - match] == tokens[length - 1 - match])
            match++;
        if (match > best) {
            best = match;
            source = end;
        }
    }
    // The copy may run into its own start, which continues a repeating pattern.
    for (uint32_t i = 0; source && i < most; i++)
        tokens[length + i] = tokens[source + i];
    return source ? most : 0;
}
