#include "nn/recurrent.h"

#include "base/array.h"
#include "base/numbers.h"
#include "nn/lora.h"

size_t nn_add_state(nn_loader *loader, uint32_t size) {
    if (!nn_fits_binding(loader, &quant_f32, PLAIN_STATE_SLOTS, size))
        LOADER_FAIL(loader, GNL_ERROR_LIMIT,
                    "the device's bindings are too small for a layer's recurrent state; raise "
                    "maxStorageBufferBindingSize");
    if (!ARRAY_RESERVE(loader->states, loader->state_capacity, loader->state_count + 1))
        return FAIL_MEMORY(nn_failed(loader) ? NULL : &loader->error);
    loader->states[loader->state_count] = size;
    return loader->state_count++;
}

recurrence nn_recurrence(nn_builder *b, size_t state) {
    gpu_range memory = b->cache->states[state];
    uint32_t slots = b->cache->desc.state_slots, size = (uint32_t)(memory.bytes / sizeof(float) / slots);
    gnl_tensor *route = graph_external(b->graph, TENSOR_U32, SHAPE(sizeof(state_route) / 4), b->route);
    return (recurrence){.state = graph_external(b->graph, TENSOR_F32, SHAPE(size, slots), memory),
                        .indices = b->indices,
                        .route = b->apart ? b->slots : route,
                        .apart = b->apart};
}

nn_upload nn_expect_taps(nn_loader *loader, nn_name name, uint32_t channels, uint32_t taps) {
    const uint64_t in_gguf[4] = {taps, channels, 1, 1}, in_torch[4] = {taps, 1, channels, 1};
    return nn_expect_shaped(loader, name, "weight", 1, channels * taps, nn_is_gguf(loader) ? in_gguf : in_torch);
}

delta_net_desc nn_delta_net_settings(nn_loader *l, float epsilon) {
    // The converter to GGUF reorders the value heads, and works out the rates.
    delta_net_desc d = {.tiled = nn_is_gguf(l), .log_rates = !nn_is_gguf(l), .epsilon = epsilon};
    d.key_heads = nn_size(l, NAME("ssm.group_count", "linear_num_key_heads"), NN_REQUIRED);
    d.key_size = nn_size(l, NAME("ssm.state_size", "linear_key_head_dim"), NN_REQUIRED);
    d.value_heads = nn_size(l, NAME("ssm.time_step_rank", "linear_num_value_heads"), NN_REQUIRED);
    d.value_size = nn_size(l, NAME("ssm.inner_size", "linear_value_head_dim"), NN_REQUIRED);
    d.value_size /= nn_is_gguf(l) ? d.value_heads : 1;
    d.taps = nn_size(l, NAME("ssm.conv_kernel", "linear_conv_kernel_dim"), NN_REQUIRED);
    if (!delta_net_is_supported(d))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "a delta net with %u key heads of size %u, %u value heads of size %u and %u taps is not supported; "
                    "use a model whose head sizes are 32, 64, 128 or 256, with 2 to %d taps",
                    d.key_heads, d.key_size, d.value_heads, d.value_size, d.taps, CONVOLUTION_MAX_TAPS);
    return d;
}

enum { MIXED, GATE, ALPHA, BETA };

nn_delta_net_weights nn_load_delta_net(nn_loader *l, delta_net_desc desc, uint32_t width) {
    nn_delta_net_weights w = {.desc = desc};
    if (nn_failed(l))
        return w;
    delta_net_layout at = delta_net_lay_out(desc);
    uint32_t heads = desc.value_heads, values = heads * desc.value_size;
    const nn_output_desc inputs[] = {
        [MIXED] = {.name = IN_LAYER("attn_qkv", "linear_attn.in_proj_qkv"), .rows = at.channels},
        [GATE] = {.name = IN_LAYER("attn_gate", "linear_attn.in_proj_z"), .rows = values},
        [ALPHA] = {.name = IN_LAYER("ssm_alpha", "linear_attn.in_proj_a"), .rows = heads},
        [BETA] = {.name = IN_LAYER("ssm_beta", "linear_attn.in_proj_b"), .rows = heads}};
    w.inputs = nn_load_joined(l, width, inputs, COUNT_OF(inputs));
    w.output = nn_load_linear(l, IN_LAYER("ssm_out", "linear_attn.out_proj"), values, width);
    if (heads != desc.key_heads) {
        nn_require_own_kind(l, &w.inputs);
        nn_require_own_kind(l, &w.output);
    }

    // One vector, as the fused kernel has few bindings to spare.
    const nn_matrix *all = w.constants = nn_reserve(l, &quant_f32, 1, at.constant_count);
    nn_queue_into(l, nn_expect_taps(l, IN_LAYER("ssm_conv1d", "linear_attn.conv1d"), at.channels, desc.taps), all, 0);
    nn_queue_into(l, nn_expect(l, IN_LAYER("ssm_norm", "linear_attn.norm"), "weight", 1, desc.value_size), all,
                  at.norm);
    nn_queue_into(l, nn_expect(l, IN_LAYER("ssm_dt.bias", "linear_attn.dt_bias"), "", 1, heads), all, at.biases);
    nn_queue_into(l, nn_expect(l, IN_LAYER("ssm_a", "linear_attn.A_log"), "", 1, heads), all, at.rates);
    w.state = nn_add_state(l, at.state_size);
    return w;
}

gnl_tensor *nn_delta_net(nn_builder *b, const nn_delta_net_weights *w, gnl_tensor *x) {
    gnl_tensor *in[NN_MAX_OUTPUTS];
    nn_apply_joined(b, &w->inputs, x, in);
    gnl_tensor *gate = gnl_silu(in[GATE]), *constants = nn_vector(b, w->constants);
    gnl_tensor *mixed = op_delta_net(in[MIXED], in[ALPHA], in[BETA], constants, nn_recurrence(b, w->state), w->desc);
    return nn_apply(b, &w->output, gnl_mul(mixed, gate));
}
