// Gemma 4's encoder, which sees any size. Its layers are like the decoder's, with RoPE along both axes. The small
// models were trained with bounds on what goes into each linear layer and on what comes out.
#include "base/numbers.h"
#include "vision/layers.h"

#include <math.h>

enum { OUTPUT = VISION_VALUES + 1, GATE, UP, DOWN, LINEARS };
enum { BEFORE_ATTENTION, AFTER_ATTENTION, BEFORE_FEED_FORWARD, AFTER_FEED_FORWARD, NORMS };

typedef struct clipped_linear {
    nn_linear linear;
    const nn_matrix *bounds; // four floats for the input, and four for the output; may be NULL
} clipped_linear;

typedef struct layer {
    nn_norm norms[NORMS];
    clipped_linear linears[LINEARS];
    nn_attention_weights heads;
} layer;

typedef struct gemma4 {
    const nn_matrix *bias, *scale; // that standardize the means; may be NULL
    const nn_matrix *projection;
    layer layers[];
} gemma4;

#define IN_BLOCK(gguf, hugging_face) {"v.blk.#." gguf, "model.encoder.layers.#." hugging_face}

static const nn_name norm_names[NORMS] = {
    IN_BLOCK("ln1", "input_layernorm"), IN_BLOCK("attn_post_norm", "post_attention_layernorm"),
    IN_BLOCK("ln2", "pre_feedforward_layernorm"), IN_BLOCK("ffn_post_norm", "post_feedforward_layernorm")};

// Of the bounds, and of the weights.
#define LINEAR(gguf, hugging_face) {IN_BLOCK(gguf, hugging_face), IN_BLOCK(gguf, hugging_face ".linear")}

static const nn_name linear_names[LINEARS][2] = {
    LINEAR("attn_q", "self_attn.q_proj"),   LINEAR("attn_k", "self_attn.k_proj"), LINEAR("attn_v", "self_attn.v_proj"),
    LINEAR("attn_out", "self_attn.o_proj"), LINEAR("ffn_gate", "mlp.gate_proj"),  LINEAR("ffn_up", "mlp.up_proj"),
    LINEAR("ffn_down", "mlp.down_proj")};

static void locate(const vision_encoder *e, patch_place at, position_tap *taps) {
    taps[0] = (position_tap){at.column, 1};
    taps[1] = (position_tap){e->table_side + at.row, 1};
}

static gnl_tensor *apply(nn_builder *b, const clipped_linear *w, gnl_tensor *x) {
    if (!w->bounds)
        return nn_apply(b, &w->linear, x);
    gnl_tensor *bounds = nn_vector(b, w->bounds);
    x = nn_apply(b, &w->linear, op_clamp_between(x, gnl_slice(bounds, 0, 0, 4)));
    return op_clamp_between(x, gnl_slice(bounds, 0, 4, 4));
}

static void begin_layer(nn_builder *b, const vision_encoder *e, uint32_t index, gnl_tensor *x, gnl_tensor **heads) {
    const layer *w = &((const gemma4 *)e->weights)->layers[index];
    x = nn_rms_norm(b, &w->norms[BEFORE_ATTENTION], x);
    for (int i = VISION_QUERIES; i <= VISION_VALUES; i++)
        heads[i] = apply(b, &w->linears[i], x);
    nn_prepare_heads(b, &w->heads, &heads[VISION_QUERIES], &heads[VISION_KEYS], &heads[VISION_VALUES]);
}

static gnl_tensor *end_layer(nn_builder *b, const vision_encoder *e, uint32_t index, gnl_tensor *x, gnl_tensor *mixed) {
    const layer *w = &((const gemma4 *)e->weights)->layers[index];
    x = gnl_add(x, nn_rms_norm(b, &w->norms[AFTER_ATTENTION], apply(b, &w->linears[OUTPUT], mixed)));
    gnl_tensor *normed = nn_rms_norm(b, &w->norms[BEFORE_FEED_FORWARD], x);
    gnl_tensor *gate = gnl_gelu_tanh(apply(b, &w->linears[GATE], normed));
    gnl_tensor *fed = apply(b, &w->linears[DOWN], gnl_mul(gate, apply(b, &w->linears[UP], normed)));
    return gnl_add(x, nn_rms_norm(b, &w->norms[AFTER_FEED_FORWARD], fed));
}

static gnl_tensor *merge(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x) {
    (void)output;
    const gemma4 *w = e->weights;
    x = gnl_scale(vision_mean_of_squares(e, x), sqrtf((float)e->width));
    if (w->bias)
        x = gnl_mul(gnl_add(x, gnl_scale(nn_vector(b, w->bias), -1)), nn_vector(b, w->scale));
    return nn_matmul(b, w->projection, op_rms_norm(x, e->epsilon));
}

static const nn_matrix *load_bounds(nn_loader *l, nn_name name) {
    static const char *const suffixes[] = {"input_min", "input_max", "output_min", "output_max"};
    if (!nn_find(l, name, suffixes[0]))
        return NULL;
    const nn_matrix *bounds = nn_reserve(l, &quant_f32, 1, 8);
    for (uint32_t i = 0; i < COUNT_OF(suffixes); i++) {
        nn_upload upload = nn_expect(l, name, suffixes[i], 1, 1);
        upload.may_be_infinite = true;
        nn_queue_into(l, upload, bounds, i / 2 * 4 + i % 2);
    }
    return bounds;
}

static void load_layer(nn_loader *l, const vision_encoder *e, layer *w) {
    const nn_attention_desc *a = &e->attention;
    const nn_pairing halves = {a->head_size / 2, a->head_size / 2}; // each axis turns its half as a head of its own
    uint32_t queries = a->heads * a->head_size, keys = a->key_heads * a->head_size;
    uint32_t hidden = nn_rows_of(l, linear_names[UP][1]), width = e->width;
    const uint32_t columns[LINEARS] = {width, width, width, queries, width, width, hidden};
    const uint32_t rows[LINEARS] = {queries, keys, keys, width, hidden, hidden, width};
    for (int i = 0; i < LINEARS; i++) {
        const nn_output_desc output = {linear_names[i][1], rows[i],
                                       .pairing = i <= VISION_KEYS ? halves : (nn_pairing){0}};
        w->linears[i].linear = nn_load_joined(l, columns[i], &output, 1);
        w->linears[i].bounds = load_bounds(l, linear_names[i][0]);
    }
    for (int i = 0; i < NORMS; i++)
        w->norms[i] = nn_load_norm(l, norm_names[i], width, e->epsilon);
    w->heads.desc = *a;
    w->heads.query_norm =
        nn_load_head_norm(l, (nn_name)IN_BLOCK("attn_q_norm", "self_attn.q_norm"), a->head_size, e->epsilon, halves);
    w->heads.key_norm =
        nn_load_head_norm(l, (nn_name)IN_BLOCK("attn_k_norm", "self_attn.k_norm"), a->head_size, e->epsilon, halves);
}

// The converter to GGUF turns the linear layer into a convolution.
static void load_patches(nn_loader *l, vision_encoder *e) {
    vision_load_levels(l, e, 0, 1);
    for (size_t channel = 0; channel < 3; channel++) {
        e->layout.scale[channel] *= 2;
        e->layout.offset[channel] = 2 * e->layout.offset[channel] - 1;
    }
    e->layout.interleaved = !nn_is_gguf(l);
    const uint64_t linear[4] = {patch_values(&e->layout), e->width, 1, 1};
    const uint64_t convolution[4] = {e->info.patch_size, e->info.patch_size, 3, e->width};
    e->patch_weights[0] =
        vision_load_patch_weights(l, e, NAME("v.patch_embd.weight", "model.patch_embedder.input_proj.weight"),
                                  nn_is_gguf(l) ? convolution : linear);

    vision_load_axis_tables(l, e, NAME("v.position_embd.weight", "model.patch_embedder.position_embedding_table"), 1);
}

static void load_attention_settings(nn_loader *l, vision_encoder *e) {
    nn_attention_desc *a = &e->attention;
    a->epsilon = e->epsilon = (float)nn_real(l, NAME(NULL, "vision_config.rms_norm_eps"), e->epsilon);
    a->head_size = nn_rows_of(l, linear_names[VISION_QUERIES][1]) / a->heads;
    a->key_heads = MAX(nn_rows_of(l, linear_names[VISION_KEYS][1]) / MAX(a->head_size, 1), 1);
    a->scale = 1;
    a->value_norm = true;
    a->rope = nn_axial_rope(l, a->head_size, nn_real(l, NAME(NULL, "vision_config.rope_parameters.rope_theta"), 100),
                            AXIS_COLUMN);
    if (a->heads % a->key_heads)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the picture encoder has %u heads for %u key heads; download or convert the model again", a->heads,
                    a->key_heads);
}

static void load(nn_loader *l, vision_encoder *e) {
    e->info.family = VISION_GEMMA4;
    nn_require(l, NAME(NULL, "vision_config.hidden_activation"), "gelu_pytorch_tanh");
    vision_load_sizes(l, e, VISION_SETTING("block_count", "num_hidden_layers"),
                      VISION_SETTING("attention.head_count", "num_attention_heads"),
                      VISION_SETTING("projector.scale_factor", "pooling_kernel_size"));
    load_attention_settings(l, e);
    gemma4 *w = nn_allocate(l, 1, sizeof *w + e->layer_count * sizeof *w->layers);
    if (!w)
        return;
    e->weights = w;
    load_patches(l, e);
    for (l->layer = 0; l->layer < e->layer_count; l->layer++)
        load_layer(l, e, &w->layers[l->layer]);
    const nn_name bias = NAME("v.std_bias", "model.std_bias");
    if (nn_find(l, bias, "")) {
        w->bias = nn_load_floats(l, nn_expect(l, bias, "", 1, e->width));
        w->scale = nn_load_floats(l, nn_expect(l, NAME("v.std_scale", "model.std_scale"), "", 1, e->width));
    }
    w->projection = vision_load_gemma4_projection(l, e);
}

static const nn_default defaults[] = {
    {"vision_config.hidden_size", 768, false},        {"vision_config.num_hidden_layers", 16, false},
    {"vision_config.num_attention_heads", 12, false}, {"vision_config.patch_size", 16, false},
    {"vision_config.pooling_kernel_size", 3, true},   {0}};

const vision_kind gemma4_vision = {.projector_type = "gemma4v",
                                   .architectures = {"gemma4"},
                                   .first_tensor = "patch_embedder.input_proj.weight",
                                   .defaults = defaults,
                                   .load = load,
                                   .locate = locate,
                                   .begin_layer = begin_layer,
                                   .end_layer = end_layer,
                                   .merge = merge};
