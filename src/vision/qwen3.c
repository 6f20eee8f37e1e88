// The encoder of Qwen3-VL and Qwen3.5, which sees any size: it stretches its table of positions over the view, and has
// RoPE along both axes. Qwen3-VL's gives further outputs from some of its middle layers.
#include "base/numbers.h"
#include "vision/layers.h"

#include <math.h>

typedef struct merger {
    nn_norm norm;
    nn_linear up, down;
} merger;

typedef struct qwen3 {
    const vit_layer *layers;
    merger mergers[VISION_MAX_OUTPUTS];
} qwen3;

#define IN_BLOCK(gguf, hugging_face) NAME("v.blk.#." gguf, "model.blocks.#." hugging_face)
#define IN_DEEPSTACK(gguf, hugging_face) NAME("v.deepstack.#." gguf, "model.deepstack_merger_list.#." hugging_face)

// One of the two entries of the table's side that a patch lies between. The corners of both grids meet.
static position_tap neighbour(uint32_t side, uint32_t index, uint32_t count, bool later) {
    float place = (float)index * (float)(side - 1) / (float)MAX(count - 1, 1), share = place - floorf(place);
    return (position_tap){MIN((uint32_t)place + later, side - 1), later ? share : 1 - share};
}

static void locate(const vision_encoder *e, patch_place at, position_tap *taps) {
    for (uint32_t i = 0; i < 4; i++) {
        position_tap row = neighbour(e->table_side, at.row, at.rows, i / 2);
        position_tap column = neighbour(e->table_side, at.column, at.columns, i % 2);
        taps[i] = (position_tap){row.id * e->table_side + column.id, row.weight * column.weight};
    }
}

// The first output has a norm of each patch, and the others one of the whole square.
static gnl_tensor *merge(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x) {
    const merger *w = &((const qwen3 *)e->weights)->mergers[output];
    x = output ? nn_layer_norm(b, &w->norm, vision_side_by_side(e, x))
               : vision_side_by_side(e, nn_layer_norm(b, &w->norm, x));
    return nn_apply(b, &w->down, gnl_gelu(nn_apply(b, &w->up, x)));
}

static merger load_merger(nn_loader *l, const vision_encoder *e, nn_norm norm, nn_name up, nn_name down) {
    uint32_t width = e->width * vision_patches_per_row(e);
    vision_check_output(l, e, nn_rows_of(l, down));
    merger w = {.norm = norm, .up = nn_load_linear(l, up, width, width)};
    w.down = nn_load_linear(l, down, width, e->text_width);
    return w;
}

// GGUF numbers them by the layers that they follow, and a folder in turn.
static void load_deepstack(nn_loader *l, vision_encoder *e, qwen3 *w) {
    static const uint32_t usual_layers[VISION_MAX_OUTPUTS] = {8, 16, 24};
    const nn_name norm = IN_DEEPSTACK("norm", "norm"), layers = NAME(NULL, "vision_config.deepstack_visual_indexes");
    for (l->layer = 0; l->layer < e->layer_count && e->output_count < VISION_MAX_OUTPUTS; l->layer++) {
        if (!nn_find(l, norm, "weight"))
            continue;
        double layer = nn_is_gguf(l) ? l->layer : nn_real(l, layers, usual_layers[e->output_count - 1]);
        if (layer >= e->layer_count || (e->output_count > 1 && layer <= e->output_layers[e->output_count - 1]))
            LOADER_FAIL(l, GNL_ERROR_FORMAT,
                        "the model's deepstack_visual_indexes are not its layers in order; download it again");
        e->output_layers[e->output_count] = (uint32_t)fmin(layer, e->layer_count);
        w->mergers[e->output_count++] =
            load_merger(l, e, nn_load_layer_norm(l, norm, e->width * vision_patches_per_row(e), e->epsilon),
                        IN_DEEPSTACK("fc1", "linear_fc1"), IN_DEEPSTACK("fc2", "linear_fc2"));
    }
}

// A picture is a video of two equal frames. GGUF has a tensor for each, and a folder one of five axes.
static void load_patches(nn_loader *l, vision_encoder *e) {
    const nn_name first = NAME("v.patch_embd.weight", "model.patch_embed.proj.weight");
    uint64_t size = e->info.patch_size;
    const uint64_t frame[4] = {size, size, 3, e->width}, video[4] = {size, size, 2, 3 * (uint64_t)e->width};
    e->layout.frames = nn_is_gguf(l) ? 1 : 2;
    e->patch_weights[0] = vision_load_patch_weights(l, e, first, nn_is_gguf(l) ? frame : video);
    if (nn_is_gguf(l))
        e->patch_weights[1] = vision_load_patch_weights(l, e, NAME("v.patch_embd.weight.1", NULL), frame);
    e->patch_bias =
        nn_load_floats(l, nn_expect(l, NAME("v.patch_embd", "model.patch_embed.proj"), "bias", 1, e->width));
    const nn_name positions = NAME("v.position_embd", "model.pos_embed");
    e->table_side = (uint32_t)sqrt(nn_rows_of(l, positions));
    e->positions = nn_load_matrix(l, positions, e->width, e->table_side * e->table_side);
    e->tap_count = 4;
}

static void load(nn_loader *l, vision_encoder *e) {
    e->info.family = VISION_QWEN3;
    nn_require(l, NAME(NULL, "vision_config.hidden_act"), "gelu_pytorch_tanh");
    vision_load_sizes(l, e, VISION_SETTING("block_count", "depth"), VISION_SETTING("attention.head_count", "num_heads"),
                      VISION_SETTING("spatial_merge_size", "spatial_merge_size"));
    qwen3 *w = nn_allocate(l, 1, sizeof *w);
    if (!w)
        return;
    e->weights = w;
    vision_load_levels(l, e, 0.5F, 0.5F);
    load_patches(l, e);
    double base = nn_real(l, NAME(NULL, "vision_config.rope_parameters.rope_theta"), 10000);
    e->attention.rope = nn_axial_rope(l, e->attention.head_size, base, AXIS_ROW);
    e->attention.split_pairs = true;
    w->layers = vit_load_layers(l, e,
                                (vit_names){.attention_norm = IN_BLOCK("ln1", "norm1"),
                                            .inputs = {IN_BLOCK("attn_qkv", "attn.qkv")},
                                            .fused = true,
                                            .output = IN_BLOCK("attn_out", "attn.proj"),
                                            .feed_forward_norm = IN_BLOCK("ln2", "norm2"),
                                            .up = IN_BLOCK("ffn_up", "mlp.linear_fc1"),
                                            .down = IN_BLOCK("ffn_down", "mlp.linear_fc2")});
    w->mergers[0] =
        load_merger(l, e, nn_load_layer_norm(l, NAME("v.post_ln", "model.merger.norm"), e->width, e->epsilon),
                    NAME("mm.0", "model.merger.linear_fc1"), NAME("mm.2", "model.merger.linear_fc2"));
    load_deepstack(l, e, w);
}

static const nn_default defaults[] = {
    {"vision_config.hidden_size", 1152, false},    {"vision_config.depth", 27, false},
    {"vision_config.num_heads", 16, false},        {"vision_config.patch_size", 16, false},
    {"vision_config.spatial_merge_size", 2, true}, {0}};

const vision_kind qwen3_vision = {.projector_type = "qwen3vl_merger",
                                  .architectures = {"qwen3vl", "qwen3vlmoe", "qwen35", "qwen35moe"},
                                  .first_tensor = "patch_embed.proj.weight",
                                  .defaults = defaults,
                                  .load = load,
                                  .locate = locate,
                                  .begin_layer = vit_begin_layer,
                                  .end_layer = vit_end_layer,
                                  .merge = merge};
