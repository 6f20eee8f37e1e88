// Rotary and sinusoidal embeddings.
#include "ops/strided/recipe.h"

#define TURNS_PER_RADIAN 0.15915494309F

static bool is_sound(const gnl_tensor *x, const gnl_tensor *positions, const gnl_rotary_desc *d, uint32_t tokens) {
    const uint32_t *sections = d->sections;
    bool four = d->kind >= GNL_ROTARY_SECTIONS;
    uint64_t pairs = (uint64_t)sections[0] + sections[1] + sections[2] + sections[3];
    return op_require(x->graph,
                      (unsigned)d->kind <= GNL_ROTARY_VISION && d->columns && d->columns % 2 == 0 &&
                          d->first % 2 == 0 && (uint64_t)d->first + d->columns <= d->head_size &&
                          d->head_size % 2 == 0 && x->shape[0] % d->head_size == 0,
                      "gnl_rotary turns an even number of a head's columns, from an even first one") &&
           op_require(x->graph,
                      op_is_integer(positions) && tensor_elements(positions) == (uint64_t)tokens * (four ? 4 : 1),
                      "gnl_rotary takes an I32 position for each token, or four with sections") &&
           op_require(x->graph, !four || (pairs && pairs <= INT32_MAX / 3), "gnl_rotary's sections may not all be 0") &&
           op_require(x->graph, !d->divisors || (op_is_float(d->divisors) && d->divisors->shape[0] >= d->columns / 2),
                      "gnl_rotary's divisors are a row of floats, with one for each pair") &&
           op_require(x->graph,
                      d->base > 0 &&
                          isfinite(d->base + d->slowdown + d->magnitude + d->spared + d->ramp[0] + d->ramp[1]),
                      "gnl_rotary needs a base above 0, and finite settings");
}

gnl_tensor *gnl_rotary(gnl_tensor *x, gnl_tensor *positions, gnl_rotary_desc desc) {
    if (!recipe_takes_floats(__func__, x) || !positions)
        return NULL;
    bool joined_heads = desc.head_size, adjacent = desc.kind == GNL_ROTARY_ADJACENT;
    uint32_t tokens = x->shape[joined_heads ? 1 : 2];
    desc.head_size = joined_heads ? desc.head_size : x->shape[0];
    if (!is_sound(x, positions, &desc, tokens))
        return NULL;
    double exponent = (desc.kind == GNL_ROTARY_VISION ? -4.0 : -2.0) / desc.columns;
    return recipe_node(&(recipe){
        .name = "rotary",
        .kind = adjacent ? OP_POINTWISE : OP_HEAVY,
        .shape = tensor_shape_of(x),
        .inputs = {{"x", x}, {"positions", gnl_contiguous(positions)}, {"divisors", gnl_contiguous(desc.divisors)}},
        .constants = {{"ADJACENT_PAIRS", adjacent},
                      {"SECTIONED", desc.kind >= GNL_ROTARY_SECTIONS},
                      {"INTERLEAVED", desc.kind == GNL_ROTARY_INTERLEAVED},
                      {"VISION", desc.kind == GNL_ROTARY_VISION},
                      {"DIVISORS", desc.divisors != NULL},
                      {"TOKEN_AXIS", joined_heads ? 1 : 2}},
        .fours = {{"SECTIONS", {desc.sections[0], desc.sections[1], desc.sections[2], desc.sections[3]}}},
        .values = {{"HEAD_SIZE", desc.head_size},
                   {"FIRST", desc.first},
                   {"COLUMNS", desc.columns},
                   {"TOKENS", tokens},
                   {"TOKEN_ROWS", joined_heads ? 1 : x->shape[1]},
                   {"LOG_STEP", float_bits((float)(exponent * log2((double)desc.base)))},
                   {"SLOWDOWN", float_bits(desc.slowdown != 0 ? desc.slowdown : 1)},
                   {"MAGNITUDE", float_bits(desc.magnitude != 0 ? desc.magnitude : 1)},
                   {"SPARED", float_bits(desc.spared)},
                   {"RAMP_START", float_bits(desc.ramp[0])},
                   {"RAMP_LENGTH", float_bits(fmaxf(desc.ramp[1] - desc.ramp[0], 0.001F))},
                   {"FIRST_TURNS", float_bits(desc.inverse ? -TURNS_PER_RADIAN : TURNS_PER_RADIAN)}},
    });
}

gnl_tensor *gnl_timestep_embedding(gnl_tensor *steps, uint32_t width, float max_period) {
    if (!recipe_takes_floats(__func__, steps) ||
        !op_require(steps->graph, tensor_rows(steps) == 1 && width && max_period > 0 && isfinite(max_period),
                    "gnl_timestep_embedding takes one row of steps, and a width and a period above 0"))
        return NULL;
    uint32_t pairs = MAX(width / 2, 1);
    return recipe_node(&(recipe){.name = "timestep_embedding",
                                 .shape = SHAPE(width, steps->shape[0]),
                                 .inputs = {{"x", steps}},
                                 .values = {{"LOG_STEP", float_bits(-log2f(max_period) / (float)pairs)}}});
}
