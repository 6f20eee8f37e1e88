// What the host tells a step. Being one buffer, it takes one binding, and a step takes one write. In order, it holds:
//
//     the slot of a chunk's sequence
//     each output_field, for each row of logits
//     each row_field, for each row of the step's plan
//     the page table
#pragma once

#include "base/numbers.h"
#include "session/runner.h"

enum { INPUT_CHUNK_SLOT = 0 };

typedef enum output_field {
    OUTPUT_TARGET,    // see sampler_build
    OUTPUT_ROW,       // the row of a chunk's step that it comes from
    OUTPUT_POSITION,  // that row's
    OUTPUT_RIDER_ROW, // the same two, but only for riders
    OUTPUT_RIDER_POSITION,
    OUTPUT_FIELDS,
} output_field;

typedef enum row_field {
    ROW_TOKEN,
    ROW_POSITION,
    ROW_PLACE,
    ROW_SLOT,
    ROW_LENGTH,
    ROW_CHUNK_POSITION, // UINT32_MAX for riders
    ROW_ROTARY,         // what the model is told of its position, which M-RoPE lets fall behind
    ROW_GRID_PLACE,     // these three are for steps with spans: see nn_builder
    ROW_SPAN_ROW,
    ROW_SPAN_LAST_KEY,
    ROW_FIELDS,
} row_field;

static inline uint32_t output_field_start(const runner *r, output_field field) {
    return 4 + field * ROUND_UP(r->rows, 4);
}

static inline uint32_t row_field_start(const runner *r, row_field field, uint32_t rows) {
    return output_field_start(r, OUTPUT_FIELDS) + field * ROUND_UP(rows, 4);
}

static inline uint32_t page_table_start(const runner *r) {
    return row_field_start(r, ROW_FIELDS, MAX(r->span_batch, r->rows));
}

static inline size_t step_input_words(const runner *r) {
    return ROUND_UP(page_table_start(r) + (size_t)r->slots * r->slot_pages, 4);
}
