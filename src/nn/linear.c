#include "base/numbers.h"
#include "nn/lora.h"

// The small web runtime leaves adapters out.
#ifdef GNL_CHAT_ONLY
enum { TAKES_ADAPTERS = false };
#else
enum { TAKES_ADAPTERS = true };
#endif

// The end of the run of outputs from `first` on that can share a matrix.
static uint32_t end_of_run(const nn_loader *loader, const nn_upload *uploads, uint32_t first, uint32_t count) {
    const quant_format *format = nn_gpu_format(loader, &uploads[first]);
    uint64_t rows = uploads[first].rows;
    uint32_t end = first + 1;
    while (end < count && rows % 4 == 0 && nn_gpu_format(loader, &uploads[end]) == format &&
           nn_fits_binding(loader, format, uploads[end].columns, rows + uploads[end].rows))
        rows += uploads[end++].rows;
    return end;
}

static nn_upload expect_output(nn_loader *loader, const nn_output_desc *output, const char *suffix, uint32_t columns) {
    nn_upload upload =
        nn_expect(loader, output->name, suffix, columns, output->fused_rows ? output->fused_rows : output->rows);
    upload.source_row = output->first_row;
    upload.run = output->run;
    upload.rows = output->rows;
    upload.pairing = output->pairing;
    return upload;
}

// Neighbours in a transposed tensor go as one upload, as each would read all of it.
static void queue(nn_loader *loader, nn_upload upload) {
    nn_upload *last = upload.transposed && loader->upload_count ? &loader->uploads[loader->upload_count - 1] : NULL;
    if (last && last->source == upload.source && last->target == upload.target)
        last->rows += upload.rows;
    else
        nn_queue(loader, upload);
}

static void load_weights(nn_loader *loader, nn_linear *linear, nn_upload *uploads) {
    for (uint32_t first = 0, end; first < linear->output_count; first = end) {
        end = end_of_run(loader, uploads, first, linear->output_count);
        uint32_t rows = 0;
        for (uint32_t i = first; i < end; rows += uploads[i++].rows)
            uploads[i].first_row = rows;
        const nn_matrix *matrix =
            nn_reserve(loader, nn_gpu_format(loader, &uploads[first]), uploads[first].columns, rows);
        for (uint32_t i = first; i < end; i++) {
            uploads[i].target = matrix;
            queue(loader, uploads[i]);
            linear->outputs[i] = (struct nn_output){matrix, uploads[i].first_row, uploads[i].rows, false};
        }
    }
}

static void load_biases(nn_loader *loader, nn_linear *linear, const nn_output_desc *outputs, uint32_t total_rows) {
    for (uint32_t i = 0, first_row = 0; i < linear->output_count; first_row += outputs[i++].rows) {
        if (!nn_find(loader, outputs[i].name, "bias"))
            continue;
        if (!linear->biases)
            linear->biases = nn_reserve(loader, &quant_f32, 1, total_rows);
        nn_upload upload = expect_output(loader, &outputs[i], "bias", 1);
        upload.target = linear->biases;
        upload.first_row = first_row;
        nn_queue(loader, upload);
        linear->outputs[i].biased = true;
    }
}

nn_linear nn_load_joined(nn_loader *loader, uint32_t columns, const nn_output_desc *outputs, uint32_t count) {
    nn_linear linear = {.output_count = count};
    nn_upload uploads[NN_MAX_OUTPUTS] = {0};
    uint32_t total_rows = 0;
    for (uint32_t i = 0; i < count; total_rows += outputs[i++].rows)
        uploads[i] = expect_output(loader, &outputs[i], "weight", columns);
    if (nn_failed(loader))
        return linear;
    load_weights(loader, &linear, uploads);
    load_biases(loader, &linear, outputs, total_rows);
    if (TAKES_ADAPTERS && loader->adapter && !nn_failed(loader))
        linear.lora = nn_load_lora(loader, &linear, columns, outputs);
    loader->widest = MAX(loader->widest, MAX(total_rows, columns));
    return linear;
}

nn_linear nn_load_linear(nn_loader *loader, nn_name name, uint32_t columns, uint32_t rows) {
    return nn_load_joined(loader, columns, &(nn_output_desc){.name = name, .rows = rows}, 1);
}

// Lists the layer's matrices, and returns their number; 0 if one of them is in parts.
static uint32_t list_weights(nn_builder *b, const nn_linear *linear, gnl_tensor **weights) {
    uint32_t count = 0;
    for (const struct nn_output *output = linear->outputs; output < linear->outputs + linear->output_count; output++) {
        if (!output->matrix || output->matrix->part_count > 1)
            return 0;
        if (output->first_row == 0)
            weights[count++] = nn_matrix_part(b, output->matrix, 0);
    }
    return count;
}

void nn_apply_joined(nn_builder *b, const nn_linear *linear, gnl_tensor *x, gnl_tensor **outputs) {
    gnl_tensor *biases = linear->biases ? nn_vector(b, linear->biases) : NULL, *weights[NN_MAX_OUTPUTS] = {0};
    uint32_t count = list_weights(b, linear, weights);
    const struct nn_lora *lora = TAKES_ADAPTERS ? linear->lora : NULL;
    // All outputs side by side, where one dispatch gives them.
    gnl_tensor *stacked = lora && count ? nn_lora_product(b, lora, weights, count, x) : NULL;
    gnl_tensor *lowered = lora && !stacked ? nn_lora_lower(b, lora, x) : NULL;
    if (!stacked && count > 1 && matmul_can_stack(weights, count, x))
        stacked = matmul_stacked(weights, count, x);
    gnl_tensor *product = stacked;
    for (uint32_t i = 0, column = 0; i < linear->output_count; column += linear->outputs[i++].rows) {
        const struct nn_output *output = &linear->outputs[i];
        if (!stacked && output->first_row == 0)
            product = nn_matmul(b, output->matrix, x);
        outputs[i] = gnl_slice(product, 0, stacked ? column : output->first_row, output->rows);
        if (lowered)
            outputs[i] = nn_lora_add(b, lora, i, lowered, outputs[i]);
        if (output->biased)
            outputs[i] = gnl_add(outputs[i], gnl_slice(biases, 0, column, output->rows));
    }
}

gnl_tensor *nn_apply(nn_builder *b, const nn_linear *linear, gnl_tensor *x) {
    gnl_tensor *outputs[NN_MAX_OUTPUTS] = {0};
    nn_apply_joined(b, linear, x, outputs);
    return outputs[0];
}
