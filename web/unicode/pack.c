// Prints utf8proc's largest tables in a form that compresses to half the size: byte by byte down each column of a
// table, as the difference from the row above. utf8proc_data.c in this folder undoes it.
#include <stdio.h>
#include <utf8proc.c> // NOLINT(bugprone-suspicious-include): the tables are static

static void pack(const char *name, const void *table, size_t rows, size_t width) {
    const uint8_t *bytes = table;
    printf("static const uint8_t packed_%s[] = {", name);
    for (size_t column = 0; column < width; column++)
        for (size_t at = column; at < rows * width; at += width)
            printf("%u,", (uint8_t)(bytes[at] - (at < width ? 0 : bytes[at - width])));
    printf("};\n");
}

// Most entries of this table are one more than the largest before them. Those become 0, and the others grow by one.
static void pack_indices(void) {
    printf("static const uint16_t packed_utf8proc_stage2table[] = {");
    unsigned largest = 0;
    for (size_t i = 0; i < sizeof utf8proc_stage2table / sizeof *utf8proc_stage2table; i++) {
        unsigned index = utf8proc_stage2table[i];
        printf("%u,", index == largest + 1 ? 0 : index + 1);
        largest = index > largest ? index : largest;
    }
    printf("};\n");
}

#define PACK(table) pack(#table, table, sizeof(table) / sizeof *(table), sizeof *(table))

int main(void) {
    PACK(utf8proc_sequences);
    pack_indices();
    PACK(utf8proc_properties);
    return 0;
}
