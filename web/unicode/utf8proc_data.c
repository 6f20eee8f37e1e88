// Stands in for utf8proc's file of this name. The tables that pack.c printed are unpacked when the module starts.
#define utf8proc_sequences unused_sequences
#define utf8proc_stage2table unused_stage2table
#define utf8proc_properties unused_properties
#include_next "utf8proc_data.c"
#undef utf8proc_sequences
#undef utf8proc_stage2table
#undef utf8proc_properties

#include "packed_unicode.h"

static utf8proc_uint16_t utf8proc_sequences[sizeof unused_sequences / sizeof *unused_sequences];
static utf8proc_uint16_t utf8proc_stage2table[sizeof unused_stage2table / sizeof *unused_stage2table];
static utf8proc_property_t utf8proc_properties[sizeof unused_properties / sizeof *unused_properties];

static void unpack(const uint8_t *packed, void *table, size_t size, size_t width) {
    uint8_t *bytes = table;
    for (size_t column = 0; column < width; column++)
        for (size_t at = column; at < size; at += width)
            bytes[at] = (uint8_t)(*packed++ + (at < width ? 0 : bytes[at - width]));
}

__attribute__((optnone)) static void unpack_indices(void) {
    utf8proc_uint16_t largest = 0;
    for (size_t i = 0; i < sizeof utf8proc_stage2table / sizeof *utf8proc_stage2table; i++) {
        utf8proc_stage2table[i] = packed_utf8proc_stage2table[i] ? packed_utf8proc_stage2table[i] - 1 : largest + 1;
        largest = utf8proc_stage2table[i] > largest ? utf8proc_stage2table[i] : largest;
    }
}

#define UNPACK(table) unpack(packed_##table, table, sizeof(table), sizeof *(table))

// Not optimized, or the compiler would run it, and store the tables after all.
__attribute__((constructor, optnone)) static void unpack_tables(void) {
    UNPACK(utf8proc_sequences);
    unpack_indices();
    UNPACK(utf8proc_properties);
}
