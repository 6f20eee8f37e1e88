#include "nn/lora.h"

#include "base/numbers.h"
#include "nn/adapter.h"
#include "ops/low_rank.h"

// Each output has the same rank here. What it lacks of that is zeros.
typedef struct nn_lora {
    const nn_matrix *down, *up;
    low_rank_desc desc;
    bool adapted[NN_MAX_OUTPUTS];
    uint32_t first_value;       // among those of all layers, for the exchange
    const uint32_t *all_values; // their number
} nn_lora;

// On a GPU it takes the input as the weights do, so that the input is prepared only once.
static const quant_format *down_format(const nn_loader *l, const quant_format *weights) {
    if (l->caps.kind == GPU_CPU || weights == &quant_f32)
        return &quant_f32;
    return quant_find(weights->integer ? "Q8_0" : "F16");
}

static nn_upload upload_of(const checkpoint_tensor *tensor, upload_role role, uint32_t rows) {
    return (nn_upload){.source = tensor,
                       .format = quant_find(tensor->type),
                       .columns = (uint32_t)tensor->shape[0],
                       .rows = rows,
                       .adapter = role};
}

static void queue_pair(nn_loader *l, const nn_lora *lora, uint32_t index, const nn_output_desc *output,
                       adapter_pair pair) {
    nn_upload up = upload_of(pair.up, UPLOAD_ADAPTER_UP, output->rows);
    up.source_row = output->first_row;
    up.run = output->run;
    up.pairing = output->pairing;
    if (output->folder_pairing.head_size)
        up.pairing = nn_adapter_is_gguf(l) ? (nn_pairing){0} : output->folder_pairing;
    nn_queue_into(l, upload_of(pair.down, UPLOAD_ADAPTER_DOWN, pair.rank), lora->down, index * lora->desc.rank);
    nn_queue_into(l, up, lora->up, lora->desc.ends[index] - output->rows);
}

const nn_lora *nn_load_lora(nn_loader *l, const nn_linear *linear, uint32_t columns, const nn_output_desc *outputs) {
    adapter_pair pairs[NN_MAX_OUTPUTS] = {0};
    low_rank_desc desc = {.patience = LOW_RANK_PATIENCE};
    uint32_t count = linear->output_count, rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        pairs[i] = nn_adapter_find(l, outputs[i].name, columns,
                                   outputs[i].fused_rows ? outputs[i].fused_rows : outputs[i].rows);
        desc.rank = MAX(desc.rank, ROUND_UP(pairs[i].rank, 4));
        desc.ends[i] = rows += outputs[i].rows;
    }
    nn_lora *lora = desc.rank ? nn_allocate(l, 1, sizeof *lora) : NULL;
    if (!lora)
        return NULL;
    *lora = (nn_lora){.desc = desc, .first_value = l->lowered_values, .all_values = &l->lowered_values};
    lora->down = nn_reserve(l, down_format(l, linear->outputs[0].matrix->format), columns, count * desc.rank);
    lora->up = nn_reserve(l, &quant_f32, desc.rank, rows);
    if (!lora->down || !lora->up)
        return NULL;
    if (lora->down->part_count > 1 || lora->up->part_count > 1)
        LOADER_FAIL(l, GNL_ERROR_LIMIT,
                    "the device's bindings are too small for an adapter of rank %u; merge it into its model with peft",
                    desc.rank);
    for (uint32_t i = 0; i < count; i++) {
        lora->adapted[i] = pairs[i].rank > 0;
        if (lora->adapted[i])
            queue_pair(l, lora, i, &outputs[i], pairs[i]);
    }
    l->lowered_values += count * desc.rank;
    l->widest = MAX(l->widest, count * desc.rank);
    return lora;
}

void nn_require_own_kind(nn_loader *l, const nn_linear *linear) {
    if (linear->lora && nn_adapter_is_gguf(l) != nn_is_gguf(l))
        LOADER_FAIL(
            l, GNL_ERROR_UNSUPPORTED,
            "GGUF reorders the heads of this model's layer %u, which the adapter changes; use a GGUF adapter with "
            "a GGUF model, or a PEFT adapter with a Hugging Face folder",
            l->layer);
}

static gnl_tensor *up_rows(nn_builder *b, const nn_lora *lora) {
    return graph_external(b->graph, TENSOR_F32, SHAPE(lora->up->columns, lora->up->rows), lora->up->parts[0]);
}

gnl_tensor *nn_lora_product(nn_builder *b, const nn_lora *lora, gnl_tensor *const *weights, uint32_t count,
                            gnl_tensor *x) {
    low_rank term = {lora->desc, nn_matrix_part(b, lora->down, 0), up_rows(b, lora), NULL};
    if (!matmul_can_adapt(weights, count, x, &term))
        return NULL;
    b->exchange = b->exchange ? b->exchange : op_exchange(b->graph, LOW_RANK_COPIES * *lora->all_values);
    term.exchange = gnl_slice(b->exchange, 0, LOW_RANK_COPIES * lora->first_value, LOW_RANK_COPIES * lora->down->rows);
    return matmul_adapted(weights, count, x, &term);
}

gnl_tensor *nn_lora_lower(nn_builder *b, const nn_lora *lora, gnl_tensor *x) {
    return nn_matmul(b, lora->down, x);
}

gnl_tensor *nn_lora_add(nn_builder *b, const nn_lora *lora, uint32_t output, gnl_tensor *lowered, gnl_tensor *y) {
    uint32_t rank = lora->desc.rank, first = output ? lora->desc.ends[output - 1] : 0;
    if (!lora->adapted[output])
        return y;
    return op_add_low_rank(y, gnl_slice(lowered, 0, output * rank, rank),
                           gnl_slice(up_rows(b, lora), 1, first, lora->desc.ends[output] - first));
}
