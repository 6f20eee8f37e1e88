#include "tune/model_layer.h"

#include "base/numbers.h"

static const quant_format *commonest_format(const nn_loader *loader) {
    const quant_format *commonest = &quant_f32;
    uint64_t most = 0;
    for (const quant_format *const *format = quant_formats; *format; format++) {
        uint64_t values = 0;
        for (const nn_upload *upload = loader->uploads; upload < loader->uploads + loader->upload_count; upload++)
            if (upload->target && upload->target->format == *format)
                values += (uint64_t)upload->columns * upload->rows;
        if (values > most) {
            most = values;
            commonest = *format;
        }
    }
    return commonest;
}

layer_shape layer_of_model(gnl_model *model) {
    nn_loader *loader = &model->declared;
    layer_shape shape = {.format = commonest_format(loader), .key_heads = 1, .head_size = 64};
    // Other formats' matrices may have sizes that this one cannot hold.
    uint32_t unit = MAX(shape.format->block_values, 32);
    shape.width = ROUND_UP(model->shape.width, unit);
    loader->layer = 0;
    uint32_t dense = nn_size(loader, NAME("feed_forward_length", "intermediate_size"), 4 * (int64_t)shape.width);
    shape.hidden = nn_size(loader, NAME("expert_feed_forward_length", "moe_intermediate_size"), dense);
    shape.hidden = ROUND_UP(shape.hidden, unit);
    shape.experts = nn_size(loader, NAME("expert_count", "num_experts"), 0);
    shape.experts = nn_size(loader, NAME("expert_count", "num_local_experts"), shape.experts);
    shape.chosen = nn_size(loader, NAME("expert_used_count", "num_experts_per_tok"), 1);
    if (loader->cache_count > 0) {
        shape.key_heads = loader->caches[0].heads;
        shape.head_size = loader->caches[0].head_size;
    }
    shape.heads = nn_size(loader, NAME("attention.head_count", "num_attention_heads"), shape.width / shape.head_size);
    shape.heads = ROUND_UP(MAX(shape.heads, 1), shape.key_heads);
    while (shape.heads * shape.head_size % unit)
        shape.heads += shape.key_heads;
    return shape;
}

layer_shape layer_for_device(const gpu_caps *caps) {
    const quant_format *format = quant_find("Q4_K");
    if (caps->pace == GPU_CPU)
        return (layer_shape){format, 512, 1536, 8, 2, 64, 0, 0};
    if (caps->pace == GPU_DISCRETE)
        return (layer_shape){format, 4096, 14336, 32, 8, 128, 0, 0};
    return (layer_shape){format, 2048, 8192, 32, 8, 64, 0, 0};
}
