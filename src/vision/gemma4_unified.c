// Gemma 4 12B has no transformer for pictures. One linear layer makes a row of each large patch, and its decoder does
// the rest.
#include "base/numbers.h"
#include "vision/layers.h"

#include <math.h>

enum { LONGEST_PATCH = 64 };

typedef struct unified {
    nn_norm pixel_norm, patch_norm, position_norm;
    nn_linear dense;
    const nn_matrix *projection;
    uint32_t place_step, axis_step; // in the table of positions
} unified;

static void locate(const vision_encoder *e, patch_place at, position_tap *taps) {
    const unified *w = e->weights;
    taps[0] = (position_tap){at.column * w->place_step, 1};
    taps[1] = (position_tap){at.row * w->place_step + w->axis_step, 1};
}

static gnl_tensor *project(nn_builder *b, const vision_encoder *e, gnl_tensor *patches) {
    const unified *w = e->weights;
    return nn_layer_norm(b, &w->patch_norm, nn_apply(b, &w->dense, nn_layer_norm(b, &w->pixel_norm, patches)));
}

static gnl_tensor *merge(nn_builder *b, const vision_encoder *e, uint32_t output, gnl_tensor *x) {
    (void)output;
    const unified *w = e->weights;
    x = nn_layer_norm(b, &w->position_norm, vision_side_by_side(e, x));
    return nn_matmul(b, w->projection, op_rms_norm(x, e->epsilon));
}

// A folder has the two axes of each place together, and GGUF all places of each axis.
static void load_positions(nn_loader *l, vision_encoder *e, unified *w) {
    bool by_axis = nn_is_gguf(l);
    vision_load_axis_tables(l, e, NAME("v.position_embd.weight", "model.pos_embedding"), by_axis ? 1 : 2);
    w->place_step = by_axis ? 1 : 2;
    w->axis_step = by_axis ? e->table_side : 1;
}

static void load(nn_loader *l, vision_encoder *e) {
    const nn_name dense = NAME("v.patch_embd", "model.patch_dense");
    const checkpoint_tensor *stored = nn_find(l, dense, "weight");
    uint32_t size = stored ? (uint32_t)fmax(fmin(sqrt((double)stored->shape[0] / 3), LONGEST_PATCH), 1) : 1;
    e->info = (vision_info){.family = VISION_GEMMA4, .patch_size = size, .merge = 1};
    e->layout = (patch_layout){.pixels = size * size, .frames = 1, .interleaved = !nn_is_gguf(l)};
    e->width = nn_rows_of(l, dense);
    e->epsilon = (float)nn_real(l, VISION_SETTING("attention.layer_norm_epsilon", "rms_norm_eps"), 1e-6);
    unified *w = nn_allocate(l, 1, sizeof *w);
    if (!w)
        return;
    e->weights = w;
    vision_load_levels(l, e, 0, 1);
    const float epsilon = 1e-5F; // PyTorch's own
    w->dense = nn_load_linear(l, dense, patch_values(&e->layout), e->width);
    w->pixel_norm = nn_load_layer_norm(l, NAME("v.patch_norm.1", "model.patch_ln1"), patch_values(&e->layout), epsilon);
    w->patch_norm = nn_load_layer_norm(l, NAME("v.patch_norm.2", "model.patch_ln2"), e->width, epsilon);
    w->position_norm = nn_load_layer_norm(l, NAME("v.patch_norm.3", "model.pos_norm"), e->width, epsilon);
    load_positions(l, e, w);
    w->projection = vision_load_gemma4_projection(l, e);
}

const vision_kind gemma4_unified_vision = {.projector_type = "gemma4uv",
                                           .architectures = {"gemma4"},
                                           .first_tensor = "patch_dense.weight",
                                           .load = load,
                                           .locate = locate,
                                           .project = project,
                                           .merge = merge};
