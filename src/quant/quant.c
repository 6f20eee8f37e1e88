#include "quant/quant.h"

#include "base/numbers.h"

#include <ctype.h>
#include <string.h>

extern const quant_format quant_f16, quant_bf16, quant_q8_0, quant_q4_0, quant_q4_1, quant_q5_0, quant_q5_1, quant_q2_k,
    quant_q3_k, quant_q4_k, quant_q5_k, quant_q6_k, quant_iq4_nl, quant_iq4_xs, quant_mxfp4, quant_tq2_0, quant_iq1_s,
    quant_iq1_m, quant_iq2_xxs, quant_iq2_xs, quant_iq2_s, quant_iq3_xxs, quant_iq3_s;

const quant_format *const quant_formats[] = {
    &quant_f32,    &quant_f16,   &quant_bf16,    &quant_q8_0,   &quant_q4_0,  &quant_q4_1,    &quant_q5_0,
    &quant_q5_1,   &quant_q2_k,  &quant_q3_k,    &quant_q4_k,   &quant_q5_k,  &quant_q6_k,    &quant_iq4_nl,
    &quant_iq4_xs, &quant_mxfp4, &quant_tq2_0,
#ifndef GNL_CHAT_ONLY // their codebooks are large
    &quant_iq1_s,  &quant_iq1_m, &quant_iq2_xxs, &quant_iq2_xs, &quant_iq2_s, &quant_iq3_xxs, &quant_iq3_s,
#endif
    NULL,
};

const quant_format *quant_find(const char *name) {
    for (const quant_format *const *format = quant_formats; *format; format++) {
        const char *known = (*format)->name;
        size_t same = 0;
        while (known[same] && known[same] == toupper((uint8_t)name[same]))
            same++;
        if (!known[same] && !name[same])
            return *format;
    }
    return NULL;
}

uint64_t quant_plane_offset(const quant_format *format, uint64_t values, unsigned plane) {
    uint64_t offset = format->codebook ? format->codebook->entries * format->codebook->entry_bytes : 0;
    for (unsigned p = 0; p < plane; p++)
        offset += ROUND_UP(values / format->block_values * format->plane_bytes[p], 16);
    return offset;
}

void quant_write_codebook(const quant_format *format, uint8_t *matrix) {
    const quant_codebook *codebook = format->codebook;
    for (unsigned i = 0; codebook && i < codebook->entries; i++, matrix += codebook->entry_bytes)
        codebook_entry(codebook, i, matrix);
}

void quant_repack(const quant_format *format, const uint8_t *blocks, size_t values, uint8_t *const planes[]) {
    if (format->repack)
        format->repack(blocks, values / format->block_values, planes);
    else
        memcpy(planes[0], blocks, (size_t)quant_file_bytes(format, values));
}

void quant_decode(const quant_format *format, const uint8_t *blocks, size_t values, float *out) {
    for (size_t at = 0; at < values; at += format->block_values, blocks += format->block_bytes)
        format->decode(blocks, out + at);
}

void quant_convert(const quant_format *from, const uint8_t *blocks, size_t values, const quant_format *to,
                   uint8_t *out) {
    float decoded[QUANT_MAX_BLOCK_VALUES];
    for (size_t at = 0; at < values; at += QUANT_MAX_BLOCK_VALUES) {
        size_t count = MIN(values - at, QUANT_MAX_BLOCK_VALUES);
        quant_decode(from, blocks + quant_file_bytes(from, at), count, decoded);
        for (size_t i = 0; i < count; i += to->block_values, out += to->block_bytes)
            to->encode(decoded + i, out);
    }
}
