#include "nn/experts.h"

#include "base/numbers.h"
#include "nn/expert_tensors.h"

nn_experts_desc nn_experts_settings(nn_loader *l, uint32_t width) {
    return nn_experts_settings_with(l, width, "num_experts_per_tok");
}

nn_experts_desc nn_experts_settings_with(nn_loader *l, uint32_t width, const char *chosen_key) {
    nn_experts_desc d = {
        .router = IN_LAYER("ffn_gate_inp", "mlp.gate"), .module = "mlp.experts", .width = width, .normalized = true};
    const nn_name count = NAME("expert_count", "num_experts");
    const nn_name hidden = NAME("expert_feed_forward_length", "moe_intermediate_size");
    d.count = nn_size(l, nn_has_setting(l, count) ? count : NAME("expert_count", "num_local_experts"), NN_REQUIRED);
    d.chosen = nn_size(l, NAME("expert_used_count", chosen_key), NN_REQUIRED);
    d.hidden =
        nn_size(l, nn_has_setting(l, hidden) ? hidden : NAME("feed_forward_length", "intermediate_size"), NN_REQUIRED);
    if (d.count > EXPERTS_MAX || d.chosen > MIN(d.count, EXPERTS_MAX_CHOSEN) || MAX(d.hidden, width) > 1 << 16)
        LOADER_FAIL(l, GNL_ERROR_LIMIT,
                    "the model chooses %u of %u experts of %u x %u, and the limits are %d of %d, of 65,536 a side",
                    d.chosen, d.count, d.hidden, width, EXPERTS_MAX_CHOSEN, EXPERTS_MAX);
    return d;
}

static const nn_matrix *load_matrices(nn_loader *l, const nn_experts_desc *d, expert_role role,
                                      const nn_experts_part *part) {
    uint32_t rows = part->count * (role == EXPERT_DOWN ? d->width : d->hidden), each = rows / part->count;
    const nn_matrix *matrix = NULL;
    for (uint32_t done = 0; done < part->count && !nn_failed(l);) {
        expert_tensors found = expect_experts(l, d, role, part->first + done, part->count - done);
        matrix = matrix ? matrix : nn_reserve(l, found.gpu_format, found.values.columns, rows);
        if (!nn_failed(l) && matrix && found.gpu_format != matrix->format)
            LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                        "tensor %s has another type than the other experts of its layer; convert the model again",
                        found.values.source->name);
        nn_queue_into(l, found.values, matrix, done * each);
        if (found.scales.source)
            nn_queue_into(l, found.scales, matrix, done * each);
        done += found.values.rows / each;
    }
    return matrix;
}

static void load_biases(nn_loader *l, const nn_experts_desc *d, nn_experts_part *part) {
    uint32_t first = part->first, count = part->count;
    part->in_biases = nn_reserve(l, &quant_f32, 1, 2 * count * d->hidden);
    part->out_biases = nn_reserve(l, &quant_f32, 1, count * d->width);
    nn_queue_into(l, expect_expert_biases(l, d, EXPERT_GATE, first, count), part->in_biases, 0);
    nn_queue_into(l, expect_expert_biases(l, d, EXPERT_UP, first, count), part->in_biases, count * d->hidden);
    nn_queue_into(l, expect_expert_biases(l, d, EXPERT_DOWN, first, count), part->out_biases, 0);
}

static uint32_t experts_per_part(nn_loader *l, const nn_experts_desc *d) {
    uint32_t most = d->count;
    for (expert_role role = 0; role < EXPERT_ROLES; role++) {
        expert_tensors one = expect_experts(l, d, role, 0, 1);
        while (most && !nn_fits_binding(l, one.gpu_format, one.values.columns, (uint64_t)most * one.values.rows))
            most--;
    }
    if (most == 0)
        LOADER_FAIL(l, GNL_ERROR_LIMIT,
                    "the device's bindings are too small for a %u x %u expert; raise maxStorageBufferBindingSize",
                    d->hidden, d->width);
    return most ? CEIL_DIV(d->count, CEIL_DIV(d->count, most)) : 1;
}

enum { ROUTER, SHARED_GATE };

static nn_linear load_router(nn_loader *l, const nn_experts_desc *d) {
    const nn_output_desc outputs[] = {
        [ROUTER] = {.name = d->router, .rows = d->count},
        [SHARED_GATE] = {.name = IN_LAYER("ffn_gate_inp_shexp", "mlp.shared_expert_gate"), .rows = 1}};
    // Rounding it would change which experts are chosen.
    const quant_format *quantize_to = l->quantize_to;
    l->quantize_to = NULL;
    nn_linear router = nn_load_joined(l, d->width, outputs, d->shared_hidden ? 2 : 1);
    l->quantize_to = quantize_to;
    return router;
}

static nn_feed_forward load_shared(nn_loader *l, uint32_t width, uint32_t hidden) {
    nn_feed_forward w;
    w.gate = nn_load_linear(l, IN_LAYER("ffn_gate_shexp", "mlp.shared_expert.gate_proj"), width, hidden);
    w.up = nn_load_linear(l, IN_LAYER("ffn_up_shexp", "mlp.shared_expert.up_proj"), width, hidden);
    w.down = nn_load_linear(l, IN_LAYER("ffn_down_shexp", "mlp.shared_expert.down_proj"), hidden, width);
    return w;
}

nn_experts_weights nn_load_experts(nn_loader *l, const nn_experts_desc *d) {
    nn_experts_weights w = {.desc = *d};
    if (nn_failed(l))
        return w;
    w.router = load_router(l, d);
    if (d->shared_hidden)
        w.shared = load_shared(l, d->width, d->shared_hidden);
    if (d->scales.gguf)
        w.scales = nn_load_floats(l, nn_expect(l, d->scales, "", 1, d->count));
    uint32_t each = experts_per_part(l, d);
    w.part_count = CEIL_DIV(d->count, each);
    w.parts = nn_allocate(l, w.part_count, sizeof *w.parts);
    for (uint32_t i = 0; w.parts && i < w.part_count; i++) {
        nn_experts_part *part = &w.parts[i];
        *part = (nn_experts_part){.first = i * each, .count = MIN(each, d->count - i * each)};
        part->gate = load_matrices(l, d, EXPERT_GATE, part);
        part->up = load_matrices(l, d, EXPERT_UP, part);
        part->down = load_matrices(l, d, EXPERT_DOWN, part);
        if (d->biased)
            load_biases(l, d, part);
    }
    l->widest = MAX(l->widest, d->chosen * MAX(d->width, d->hidden));
    return w;
}

static gnl_tensor *if_any(nn_builder *b, const nn_matrix *vector) {
    return vector ? nn_vector(b, vector) : NULL;
}

gnl_tensor *nn_experts(nn_builder *b, const nn_experts_weights *w, gnl_tensor *x) {
    const nn_experts_desc *d = &w->desc;
    gnl_tensor *scores[NN_MAX_OUTPUTS];
    nn_apply_joined(b, &w->router, x, scores);
    gnl_tensor *sum = d->shared_hidden ? gnl_gate(nn_swiglu(b, &w->shared, x), scores[SHARED_GATE]) : NULL;
    return nn_route(b, w, scores[ROUTER], x, sum);
}

gnl_tensor *nn_route(nn_builder *b, const nn_experts_weights *w, gnl_tensor *scores, gnl_tensor *x, gnl_tensor *sum) {
    const nn_experts_desc *d = &w->desc;
    for (const nn_experts_part *part = w->parts; part < w->parts + w->part_count; part++) {
        routing route =
            op_route(scores, b->indices,
                     (routing_desc){d->chosen, d->normalized, part->first, part->count, if_any(b, w->scales)});
        gnl_tensor *gate = op_experts_in(nn_matrix_part(b, part->gate, 0), x, &route);
        gnl_tensor *up = op_experts_in(nn_matrix_part(b, part->up, 0), x, &route);
        gnl_tensor *hidden = op_experts_glu(gate, up, if_any(b, part->in_biases), &route, d->glu);
        gnl_tensor *y = op_experts_out(nn_matrix_part(b, part->down, 0), hidden, if_any(b, part->out_biases), &route);
        sum = sum ? gnl_add(y, sum) : y;
    }
    return sum;
}
