#include "plan/work.h"

#include "base/numbers.h"

// A product with experts, or a look-up, has as many multiply-adds as the weights that it uses.
static void add_weights(step_work *work, const gnl_tensor *node, const gpu_caps *caps) {
    const gnl_tensor *weights = node ? node->sources[0] : NULL;
    if (!weights || weights->type != TENSOR_WEIGHTS || !node->sources[1])
        return;
    double bytes = (double)tensor_span_bytes(weights);
    for (int s = 0; s < TENSOR_MAX_SOURCES && node->sources[s]; s++)
        work->weight_bytes +=
            node->sources[s]->type == TENSOR_WEIGHTS ? (double)tensor_span_bytes(node->sources[s]) : 0;
    work->bytes_per_use = bytes / weights->shape[0] / tensor_rows(weights);
    work->products += (double)tensor_elements(node) * node->sources[1]->shape[0];
    if (weights->format->integer && caps->packed_dot && caps->kind != GPU_CPU)
        work->unit = UNIT_PACKED_BYTES;
}

step_work work_of(const kernel *k, const fused_group *group) {
    step_work work = {.needs = k->needs};
    add_weights(&work, group->anchor, k->caps);
    add_weights(&work, group->twin, k->caps);
    if (k->tensor_cores) {
        work.unit = UNIT_TENSOR_CORES;
        work.products = work.products > 0 ? k->cost * TENSOR_CORE_GAIN : 0; // their input is packed, and may be split
    }
    // Of external tensors, such as a cache, a step may touch only a little.
    for (uint32_t i = 0; i < k->operand_count; i++)
        if (!k->operands[i].tensor->root->external)
            work.row_bytes += (double)tensor_span_bytes(k->operands[i].tensor);
    return work;
}

work_amount work_for(const step_work *work, work_load load) {
    const kernel_needs *needs = &work->needs;
    double products = work->products * load.share, most_keys = needs->window ? needs->window : UINT32_MAX;
    double keys_read = MIN(load.depth + load.tokens, most_keys + load.tokens - 1);
    double keys_seen = MIN(load.depth + (load.tokens + 1) / 2.0, most_keys) * load.tokens;
    return (work_amount){.bytes = MIN(work->weight_bytes, products * work->bytes_per_use) +
                                  work->row_bytes * load.share +
                                  (needs->state_bytes + needs->key_bytes * keys_read) * load.sequences,
                         .operations = 2 * (products + needs->key_products * keys_seen * load.sequences)};
}
