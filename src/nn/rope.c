#include "nn/rope.h"

#include "base/half.h"
#include "base/numbers.h"
#include "ops/ops.h"

#include <stdio.h>

enum { TABLE_ROWS = 2 };
static const double TURN = 6.283185307179586;

// Newer Hugging Face configs keep under rope_parameters what older ones keep under rope_scaling.
typedef struct scaling_key {
    char text[80];
} scaling_key;

static nn_name scaling_name(const nn_loader *loader, scaling_key *key, const char *gguf, const char *field) {
    static const char *const sections[] = {"rope_scaling", "rope_parameters.full_attention", "rope_parameters"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        snprintf(key->text, sizeof key->text, "%s.%s", sections[i], field);
        if (nn_has_setting(loader, NAME(NULL, key->text)))
            break;
    }
    return NAME(gguf, key->text);
}

double nn_rope_setting(nn_loader *loader, const char *gguf, const char *field, double fallback) {
    scaling_key key;
    return nn_real(loader, scaling_name(loader, &key, gguf, field), fallback);
}

double nn_original_context(nn_loader *loader, uint32_t context) {
    return nn_rope_setting(loader, "rope.scaling.original_context_length", "original_max_position_embeddings", context);
}

// Slows pair i by `factor` where `share` is 1, and not at all where it is 0.
static void slow_down(nn_rope *rope, uint32_t i, double factor, double share) {
    share = fmin(fmax(share, 0), 1);
    rope->frequencies[i] *= share / factor + (1 - share);
}

static void scale_llama3(nn_loader *loader, nn_rope *rope, double factor, uint32_t context) {
    double low = nn_rope_setting(loader, NULL, "low_freq_factor", 1),
           high = nn_rope_setting(loader, NULL, "high_freq_factor", 4);
    double original = nn_original_context(loader, context);
    for (uint32_t i = 0; i < rope->rotated / 2; i++) {
        double turns = original * rope->frequencies[i] / TURN;
        slow_down(rope, i, factor, (high - turns) / fmax(high - low, 1e-9));
    }
}

static double yarn_magnitude(double factor, double strength) {
    return factor <= 1 ? 1 : 1 + 0.1 * strength * log(factor);
}

static void scale_yarn(nn_loader *loader, nn_rope *rope, double factor, double base, uint32_t context) {
    // The pairs that make beta_fast and beta_slow turns over the original context.
    double original = nn_original_context(loader, context), per_log = rope->rotated / (2 * log(base));
    double low =
        per_log * log(original / (TURN * nn_rope_setting(loader, "rope.scaling.yarn_beta_fast", "beta_fast", 32)));
    double high =
        per_log * log(original / (TURN * nn_rope_setting(loader, "rope.scaling.yarn_beta_slow", "beta_slow", 1)));
    scaling_key key;
    if (nn_flag(loader, scaling_name(loader, &key, NULL, "truncate"), !loader->unrounded_yarn)) {
        low = floor(low);
        high = ceil(high);
    }
    low = fmax(low, 0);
    high = fmin(high, rope->rotated - 1);
    for (uint32_t i = 0; i < rope->rotated / 2; i++)
        slow_down(rope, i, factor, (i - low) / (high == low ? 0.001 : high - low));

    double strength = nn_rope_setting(loader, NULL, "mscale", 0);
    double divisor = nn_rope_setting(loader, "rope.scaling.yarn_log_multiplier", "mscale_all_dim", 0);
    if (nn_is_gguf(loader) && divisor != 0)
        strength = 1;
    double magnitude = strength != 0 && divisor != 0
                           ? yarn_magnitude(factor, strength) / yarn_magnitude(factor, divisor)
                           : yarn_magnitude(factor, 1);
    rope->magnitude *= nn_rope_setting(loader, NULL, "attention_factor", magnitude);
}

static span scaling_kind(nn_loader *loader) {
    scaling_key key;
    nn_name name = scaling_name(loader, &key, "rope.scaling.type", "rope_type");
    if (!nn_has_setting(loader, name))
        name = scaling_name(loader, &key, NULL, "type");
    if (loader->states_rope_scaling && !nn_has_setting(loader, name))
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "the model does not state its kind of RoPE scaling, as %s must; download or convert it again",
                    loader->architecture);
    return nn_string(loader, name, nn_is_gguf(loader) ? "linear" : "default");
}

void nn_check_head_size(nn_loader *loader, uint32_t head_size) {
    if (head_size == 0 || head_size % 8 || head_size > ATTENTION_MAX_HEAD_SIZE)
        LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                    "attention heads of size %u are not supported; the size must be a multiple of 8, up to %d",
                    head_size, ATTENTION_MAX_HEAD_SIZE);
}

static nn_rope *new_rope(nn_loader *loader, uint32_t head_size, uint32_t rotated, double base) {
    nn_check_head_size(loader, head_size);
    if (rotated > head_size || rotated % 2)
        LOADER_FAIL(loader, GNL_ERROR_FORMAT,
                    "heads of size %u cannot rotate %u columns; download or convert the model again", head_size,
                    rotated);
    nn_rope *rope = nn_allocate(loader, 1, sizeof *rope);
    double *frequencies = nn_allocate(loader, rotated / 2, sizeof *frequencies);
    if (!rope || !frequencies)
        return NULL;
    for (uint32_t i = 0; i < rotated / 2; i++)
        frequencies[i] = pow(base, -2.0 * i / rotated);
    *rope = (nn_rope){.head_size = head_size,
                      .rotated = rotated,
                      .frequencies = frequencies,
                      .magnitude = 1,
                      .table = nn_reserve(loader, &quant_f32, 1, TABLE_ROWS * head_size),
                      .next = loader->ropes};
    loader->ropes = rope;
    return rope;
}

const nn_rope *nn_plain_rope(nn_loader *loader, uint32_t head_size, double base) {
    return new_rope(loader, head_size, head_size, base);
}

// GGUF holds them as a tensor, and config.json as a list.
static float *load_divisors(nn_loader *loader, const nn_rope *rope, const char *tensor, const char *field) {
    scaling_key key;
    float *divisors = nn_allocate(loader, rope->rotated / 2, sizeof *divisors);
    if (divisors && nn_is_gguf(loader)) {
        nn_upload upload = nn_expect(loader, NAME(tensor, NULL), "weight", 1, rope->rotated / 2);
        upload.host = divisors;
        nn_queue(loader, upload);
    } else if (divisors) {
        nn_reals(loader, scaling_name(loader, &key, NULL, field), divisors, rope->rotated / 2);
    }
    return divisors;
}

static void scale_long(nn_loader *loader, nn_rope *rope, uint32_t context) {
    double original =
        nn_real(loader, NAME(NULL, "original_max_position_embeddings"), nn_original_context(loader, context));
    double factor = nn_rope_setting(loader, NULL, "factor", context / fmax(original, 1));
    if (!nn_is_gguf(loader))
        rope->magnitude =
            nn_rope_setting(loader, NULL, "attention_factor", sqrt(1 + log(fmax(factor, 1)) / log(fmax(original, 2))));
    rope->short_length = (uint32_t)fmin(fmax(original, 1), NN_MAX_SIZE);
    rope->divisors = load_divisors(loader, rope, "rope_factors_short", "short_factor");
    rope->long_divisors = load_divisors(loader, rope, "rope_factors_long", "long_factor");
}

static double rotary_share(nn_loader *loader) {
    double outer = nn_real(loader, NAME(NULL, "partial_rotary_factor"), 1);
    return fmin(nn_rope_setting(loader, NULL, "partial_rotary_factor", outer), 1);
}

static void scale(nn_loader *loader, nn_rope *rope, double base, uint32_t context) {
    double factor =
        nn_rope_setting(loader, "rope.scaling.factor", "factor", nn_real(loader, NAME("rope.scale_linear", NULL), 1));
    factor = factor == 0 ? 1 : factor;
    span kind = scaling_kind(loader);
    scaling_key key;
    if (nn_find(loader, NAME("rope_factors_long", NULL), "weight") ||
        nn_has_setting(loader, scaling_name(loader, &key, NULL, "long_factor"))) {
        scale_long(loader, rope, context); // its kind has been called su, yarn and longrope
    } else if (span_is(kind, "linear")) {
        for (uint32_t i = 0; i < rope->rotated / 2; i++)
            slow_down(rope, i, factor, 1);
    } else if (span_is(kind, "proportional")) {
        uint32_t turning = (uint32_t)(rotary_share(loader) * rope->head_size / 2);
        for (uint32_t i = 0; i < rope->rotated / 2; i++)
            rope->frequencies[i] *= i < turning ? 1 / factor : 0;
    } else if (span_is(kind, "llama3")) {
        scale_llama3(loader, rope, factor, context);
    } else if (span_is(kind, "yarn")) {
        scale_yarn(loader, rope, factor, base, context);
    } else if (!span_is(kind, "default") && !span_is(kind, "none")) {
        LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                    "RoPE scaling \"%.*s\" is not supported; use a model with plain, "
                    "linear, llama3, yarn, longrope or proportional scaling",
                    (int)fmin((double)kind.length, 40), kind.data);
    }
}

static nn_rope *load_rope(nn_loader *loader, uint32_t head_size, uint32_t context) {
    double share = span_is(scaling_kind(loader), "proportional") ? 1 : rotary_share(loader);
    uint32_t rotated = nn_size(loader, NAME("rope.dimension_count", NULL), (uint32_t)(head_size * share));
    scaling_key key;
    nn_name nested = scaling_name(loader, &key, NULL, "rope_theta");
    double base =
        nn_real(loader, nn_has_setting(loader, nested) ? nested : NAME("rope.freq_base", "rope_theta"), NN_REQUIRED);
    nn_rope *rope = new_rope(loader, head_size, rotated, base);
    if (!rope)
        return NULL;
    rope->magnitude = nn_real(loader, NAME("rope.scaling.attn_factor", NULL), 1);
    scale(loader, rope, base, context);
    if (nn_find(loader, NAME("rope_freqs", NULL), "weight"))
        rope->divisors = load_divisors(loader, rope, "rope_freqs", NULL);
    return rope;
}

const nn_rope *nn_load_rope(nn_loader *loader, uint32_t head_size, uint32_t context) {
    return load_rope(loader, head_size, context);
}

// The setting is a list, of the pairs for time, rows and columns.
static double pairs_of_axis(nn_loader *loader, rope_axis axis, uint32_t fallback) {
    uint32_t layer = loader->layer;
    loader->layer = axis;
    double pairs = nn_rope_setting(loader, "rope.dimension_sections", "mrope_section", fallback);
    loader->layer = layer;
    return pairs;
}

const nn_rope *nn_load_grid_rope(nn_loader *loader, uint32_t head_size, uint32_t context, uint32_t row_pairs,
                                 uint32_t column_pairs) {
    nn_rope *rope = load_rope(loader, head_size, context);
    if (rope && rope->long_divisors)
        LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                    "%s with LongRoPE is not supported; use a model with plain RoPE or YaRN", loader->architecture);
    const double pairs[] = {[AXIS_ROW] = pairs_of_axis(loader, AXIS_ROW, row_pairs),
                            [AXIS_COLUMN] = pairs_of_axis(loader, AXIS_COLUMN, column_pairs)};
    if (!rope || !(rope->axes = nn_allocate(loader, head_size / 2, sizeof *rope->axes)))
        return NULL;
    for (uint32_t i = 0; i < rope->rotated / 2; i++)
        rope->axes[i] = i < 3 * pairs[i % 3] ? (rope_axis)(i % 3) : AXIS_NONE;
    return rope;
}

const nn_rope *nn_axial_rope(nn_loader *loader, uint32_t head_size, double base, rope_axis first) {
    nn_rope *rope = new_rope(loader, head_size, head_size, base);
    if (!rope || !(rope->axes = nn_allocate(loader, head_size / 2, sizeof *rope->axes)))
        return NULL;
    for (uint32_t i = 0, pairs = head_size / 4; i < pairs; i++) {
        rope->frequencies[i] = rope->frequencies[pairs + i] = pow(base, -(double)i / pairs);
        rope->axes[i] = first;
        rope->axes[pairs + i] = first == AXIS_ROW ? AXIS_COLUMN : AXIS_ROW;
    }
    return rope;
}

bool nn_has_grid_rope(const nn_loader *loader) {
    return loader->ropes && loader->ropes->axes;
}

uint32_t nn_short_rope_length(const nn_loader *loader) {
    const nn_rope *rope = loader->ropes;
    while (rope && !rope->long_divisors)
        rope = rope->next;
    return rope ? rope->short_length : 0;
}

static bool fill_row(const nn_rope *rope, const float *divisors, uint32_t *row, gnl_error *error) {
    for (size_t pair = 0; pair < rope->head_size / 2; pair++) {
        bool turns = pair < rope->rotated / 2;
        double frequency = turns ? rope->frequencies[pair] / (divisors ? divisors[pair] : 1) : 0;
        if (!(frequency >= 0 && frequency < 1e6))
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the model's RoPE settings give a frequency of %g; download or convert the model again",
                        frequency);
        row[2 * pair] = (uint32_t)(uint64_t)llround(frequency / TURN * 0x1p32);
        row[2 * pair + 1] = float_bits(turns ? (float)rope->magnitude : 1);
    }
    return true;
}

static bool fill_second_row(const nn_rope *rope, uint32_t *row, gnl_error *error) {
    for (size_t pair = 0; rope->axes && pair < rope->head_size / 2; pair++) {
        row[2 * pair] = rope->axes[pair] == AXIS_ROW;
        row[2 * pair + 1] = rope->axes[pair] == AXIS_COLUMN;
    }
    return rope->axes || fill_row(rope, rope->long_divisors, row, error);
}

bool nn_write_rope_tables(const nn_loader *loader, gnl_device *device, gnl_error *error) {
    for (const nn_rope *rope = loader->ropes; rope; rope = rope->next) {
        uint32_t table[TABLE_ROWS * ATTENTION_MAX_HEAD_SIZE] = {0};
        if (!fill_row(rope, rope->divisors, table, error) || !fill_second_row(rope, table + rope->head_size, error) ||
            !gpu_write(device, rope->table->parts[0], table, error))
            return false;
    }
    return true;
}
