#include "nn/layers.h"

gnl_tensor *nn_vector(nn_builder *b, const nn_matrix *vector) {
    return graph_external(b->graph, TENSOR_F32, SHAPE(vector->rows), vector->parts[0]);
}

gnl_tensor *nn_matrix_part(nn_builder *b, const nn_matrix *matrix, uint32_t part) {
    return graph_weights(b->graph, matrix->format, SHAPE(matrix->columns, nn_part_rows(matrix, part)),
                         matrix->parts[part]);
}

// A part gives zeros for the tokens that it does not hold.
gnl_tensor *nn_look_up(nn_builder *b, const nn_matrix *table, gnl_tensor *ids) {
    gnl_tensor *x = op_get_rows(nn_matrix_part(b, table, 0), ids, 0);
    for (uint32_t part = 1; part < table->part_count; part++)
        x = gnl_add(op_get_rows(nn_matrix_part(b, table, part), ids, part * table->part_rows), x);
    return x;
}

gnl_tensor *nn_embed(nn_builder *b, const nn_matrix *table) {
    return nn_look_up(b, table, b->tokens);
}

gnl_tensor *nn_scratch_like(nn_builder *b, const gnl_tensor *like, uint32_t columns) {
    gnl_tensor *scratch = like ? graph_scratch(b->graph, TENSOR_F32, SHAPE(columns, like->shape[1])) : NULL;
    if (scratch)
        scratch->batched = like->batched;
    return scratch;
}

gnl_tensor *nn_matmul(nn_builder *b, const nn_matrix *matrix, gnl_tensor *x) {
    if (matrix->part_count == 1)
        return op_matmul(nn_matrix_part(b, matrix, 0), x);
    gnl_tensor *whole = nn_scratch_like(b, x, matrix->rows);
    for (uint32_t part = 0; part < matrix->part_count; part++)
        gnl_copy(gnl_slice(whole, 0, part * matrix->part_rows, nn_part_rows(matrix, part)),
                 op_matmul(nn_matrix_part(b, matrix, part), x));
    return whole;
}

gnl_tensor *nn_output(nn_builder *b, const nn_matrix *head, gnl_tensor *x) {
    return b->ranges ? x : nn_matmul(b, head, x);
}

gnl_tensor *nn_keep_wanted(nn_builder *b, gnl_tensor *x) {
    if (!b->wanted_rows)
        return x;
    b->indices = b->wanted_indices;
    return op_get_rows(x, b->wanted_rows, 0);
}

nn_norm nn_load_head_norm(nn_loader *loader, nn_name name, uint32_t size, float epsilon, nn_pairing pairing) {
    nn_upload upload = nn_expect(loader, name, "weight", 1, size);
    upload.pairing = pairing;
    upload.offset = loader->norm_offset;
    return (nn_norm){.weight = nn_load_floats(loader, upload), .epsilon = epsilon};
}

nn_norm nn_load_norm(nn_loader *loader, nn_name name, uint32_t width, float epsilon) {
    return nn_load_head_norm(loader, name, width, epsilon, (nn_pairing){0});
}

gnl_tensor *nn_rms_norm(nn_builder *b, const nn_norm *norm, gnl_tensor *x) {
    return gnl_mul(op_rms_norm(x, norm->epsilon), nn_vector(b, norm->weight));
}

// Checkpoints that came from TensorFlow say gamma and beta.
nn_norm nn_load_layer_norm(nn_loader *loader, nn_name name, uint32_t width, float epsilon) {
    bool greek = nn_find(loader, name, "gamma");
    nn_norm norm = {.epsilon = epsilon};
    norm.weight = nn_load_floats(loader, nn_expect(loader, name, greek ? "gamma" : "weight", 1, width));
    norm.bias = nn_load_floats(loader, nn_expect(loader, name, greek ? "beta" : "bias", 1, width));
    return norm;
}

gnl_tensor *nn_layer_norm(nn_builder *b, const nn_norm *norm, gnl_tensor *x) {
    return gnl_add(gnl_mul(op_row_norm(x, GNL_NORM_LAYER, norm->epsilon), nn_vector(b, norm->weight)),
                   nn_vector(b, norm->bias));
}

nn_feed_forward nn_load_feed_forward(nn_loader *loader, uint32_t width, uint32_t hidden) {
    nn_feed_forward weights;
    weights.gate = nn_load_linear(loader, IN_LAYER("ffn_gate", "mlp.gate_proj"), width, hidden);
    weights.up = nn_load_linear(loader, IN_LAYER("ffn_up", "mlp.up_proj"), width, hidden);
    weights.down = nn_load_linear(loader, IN_LAYER("ffn_down", "mlp.down_proj"), hidden, width);
    return weights;
}

gnl_tensor *nn_swiglu(nn_builder *b, const nn_feed_forward *weights, gnl_tensor *x) {
    gnl_tensor *gate = gnl_silu(nn_apply(b, &weights->gate, x));
    return nn_apply(b, &weights->down, gnl_mul(gate, nn_apply(b, &weights->up, x)));
}

gnl_tensor *nn_geglu(nn_builder *b, const nn_feed_forward *weights, gnl_tensor *x) {
    gnl_tensor *gate = gnl_gelu_tanh(nn_apply(b, &weights->gate, x));
    return nn_apply(b, &weights->down, gnl_mul(gate, nn_apply(b, &weights->up, x)));
}
