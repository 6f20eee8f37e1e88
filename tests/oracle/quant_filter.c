// For test_quant.py. `quant_filter` lists the weight formats, and `quant_filter FROM TO` converts standard input.
#include "quant/quant.h"

#include <stdio.h>

int main(int count, char **arguments) {
    if (count != 3) {
        for (const quant_format *const *format = quant_formats; *format; format++)
            puts((*format)->name);
        return 0;
    }
    const quant_format *from = quant_find(arguments[1]), *to = quant_find(arguments[2]);
    if (!from || !to || !to->encode)
        return 1;
    enum { VALUES = QUANT_MAX_BLOCK_VALUES };
    uint8_t in[4 * VALUES], out[4 * VALUES];
    while (fread(in, (size_t)quant_file_bytes(from, VALUES), 1, stdin) == 1) {
        quant_convert(from, in, VALUES, to, out);
        fwrite(out, (size_t)quant_file_bytes(to, VALUES), 1, stdout);
    }
    return 0;
}
