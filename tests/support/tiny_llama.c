#include "support/tiny_llama.h"

#include "base/numbers.h"
#include "formats/ggml_types.h"
#include "platform/platform.h"
#include "quant/quant.h"
#include "support/testing.h"
#include "support/vocabularies.h"

#include <math.h>

const llama_desc tiny_llama_desc = {.width = 128,
                                    .heads = 4,
                                    .key_heads = 2,
                                    .head_size = 32,
                                    .hidden = 192,
                                    .layers = 2,
                                    .context = 600,
                                    .format = "Q4_0"};

static float *floats(tiny_llama *model, size_t count) {
    float *array = arena_alloc(&model->memory, count, sizeof *array);
    assert_non_null(array);
    return array;
}

// ---- The file ----

typedef struct saver {
    tiny_llama *model;
    gguf_writer file;
    uint64_t random, hollow_bytes;
    char prefix[32];
} saver;

static void add_hollow(saver *s, const char *name, const quant_format *format, uint64_t columns, uint64_t rows) {
    const uint32_t axes = 2;
    uint32_t type = 0;
    while (strcmp(ggml_layout_of(type)->name, format->name) != 0)
        type++;
    text *table = &s->file.tensors;
    s->file.tensor_count++;
    text_append(table, &(uint64_t){strlen(name)}, sizeof(uint64_t));
    text_add(table, name);
    text_append(table, &axes, sizeof axes);
    text_append(table, SHAPE(MAX(columns, 1), MAX(rows, 1)), axes * sizeof(uint64_t));
    text_append(table, &type, sizeof type);
    text_append(table, &s->hollow_bytes, sizeof s->hollow_bytes);
    s->hollow_bytes += ROUND_UP(quant_file_bytes(format, MAX(columns, 1) * MAX(rows, 1)), 32);
}

// Returns the values as the file holds them. One row is the weight of a norm.
static const float *add(saver *s, const char *stem, const char *format_name, uint32_t columns, uint32_t rows) {
    const llama_desc *desc = &s->model->desc;
    const quant_format *format = quant_find(format_name);
    char name[80];
    snprintf(name, sizeof name, "%s%s.weight", s->prefix, stem);
    if (desc->hollow) {
        add_hollow(s, name, format, columns, rows);
        return NULL;
    }
    size_t count = (size_t)columns * rows;
    float *values = floats(s->model, count);
    uint8_t *blocks = (uint8_t *)floats(s->model, count);
    for (size_t i = 0; i < count; i++)
        values[i] =
            rows == 1 ? 1 + random_signed(&s->random) / 2 : random_signed(&s->random) * 2 / sqrtf((float)columns);
    quant_convert(&quant_f32, (const uint8_t *)values, count, format, blocks);
    if (desc->poisoned && strcmp(desc->poisoned, name) == 0)
        memset(blocks, 0xFF, 4); // a NaN, whether the block starts with a float or with an f16 scale
    quant_decode(format, blocks, count, values);
    gguf_add_tensor(&s->file, name, format_name, SHAPE(columns, rows), blocks);
    return values;
}

static struct tiny_layer add_layer(saver *s, uint32_t index) {
    const llama_desc *d = &s->model->desc;
    snprintf(s->prefix, sizeof s->prefix, "blk.%u.", index);
    struct tiny_layer w;
    w.attention_norm = add(s, "attn_norm", "F32", d->width, 1);
    w.query = add(s, "attn_q", d->format, d->width, d->heads * d->head_size);
    w.key = add(s, "attn_k", d->format, d->width, d->key_heads * d->head_size);
    w.value = add(s, "attn_v", d->format, d->width, d->key_heads * d->head_size);
    w.output = add(s, "attn_output", d->format, d->heads * d->head_size, d->width);
    w.feed_forward_norm = add(s, "ffn_norm", "F32", d->width, 1);
    w.gate = add(s, "ffn_gate", d->format, d->width, d->hidden);
    w.up = add(s, "ffn_up", d->format, d->width, d->hidden);
    w.down = add(s, "ffn_down", d->format, d->hidden, d->width);
    if (d->gemma_window) {
        add(s, "attn_q_norm", "F32", d->head_size, 1);
        add(s, "attn_k_norm", "F32", d->head_size, 1);
        add(s, "post_attention_norm", "F32", d->width, 1);
        add(s, "post_ffw_norm", "F32", d->width, 1);
    }
    return w;
}

static float rope_factor(size_t pair, bool long_rope) {
    return 1 + (float)pair * (long_rope ? 2 : 0.1F);
}

static void add_rope_factors(saver *s, const char *name, bool long_rope) {
    size_t pairs = s->model->desc.head_size / 2;
    float *factors = floats(s->model, pairs);
    for (size_t pair = 0; pair < pairs; pair++)
        factors[pair] = rope_factor(pair, long_rope);
    if (s->model->desc.poisoned && strcmp(s->model->desc.poisoned, name) == 0)
        factors[0] = NAN;
    gguf_add_tensor(&s->file, name, "F32", SHAPE(pairs), factors);
}

static void add_settings(gguf_writer *file, const llama_desc *d) {
    const struct {
        const char *key;
        uint32_t value;
        bool optional;
    } sizes[] = {
        {"block_count", d->layers, false},
        {"context_length", d->context, false},
        {"embedding_length", d->width, false},
        {"feed_forward_length", d->hidden, false},
        {"attention.head_count", d->heads, false},
        {"attention.head_count_kv", d->key_heads, false},
        {"attention.key_length", d->head_size, true},
        {"attention.sliding_window", d->gemma_window, true},
        {"attention.sliding_window_pattern", d->gemma_window ? 2 : 0, true},
        {"rope.scaling.original_context_length", d->short_length, true},
    };
    const char *architecture = d->gemma_window ? "gemma3" : "llama";
    char key[80];
    gguf_add_string(file, "general.architecture", architecture);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        snprintf(key, sizeof key, "%s.%s", architecture, sizes[i].key);
        if (sizes[i].value || !sizes[i].optional)
            gguf_add_u32(file, key, sizes[i].value);
    }
    snprintf(key, sizeof key, "%s.attention.layer_norm_rms_epsilon", architecture);
    gguf_add_f32(file, key, 1e-5F);
}

static void lengthen(const char *path, uint64_t more) {
    uint64_t bytes = 0;
    platform_path_kind(path, &bytes);
    FILE *file = platform_open(path, "r+b");
    assert_non_null(file);
    assert_true(platform_seek(file, bytes + more - 1) && fputc(0, file) == 0);
    assert_int_equal(fclose(file), 0);
}

tiny_llama tiny_llama_save(llama_desc desc, const char *path) {
    tiny_llama model = {.desc = desc, .has_tokenizer = !desc.vocabulary};
    saver s = {.model = &model, .random = desc.seed};
    if (!desc.vocabulary) {
        s.file = small_gguf("gpt-2");
        gnl_tokenizer *tokenizer = small_tokenizer("gpt-2");
        model.desc.vocabulary = tokenizer_size(tokenizer);
        gnl_tokenizer_free(tokenizer);
    }
    add_settings(&s.file, &desc);
    if (desc.short_length) {
        add_rope_factors(&s, "rope_factors_short.weight", false);
        add_rope_factors(&s, "rope_factors_long.weight", true);
    }
    const char *outer_format = strcmp(desc.format, "Q4_0") == 0 ? "Q8_0" : desc.format;
    model.embedding = add(&s, "token_embd", outer_format, desc.width, model.desc.vocabulary);
    model.final_norm = add(&s, "output_norm", "F32", desc.width, 1);
    model.head = add(&s, "output", outer_format, desc.width, model.desc.vocabulary);
    model.layers = arena_alloc(&model.memory, desc.layers, sizeof *model.layers);
    assert_non_null(model.layers);
    for (uint32_t i = 0; i < desc.layers; i++)
        model.layers[i] = add_layer(&s, i);
    gguf_save(&s.file, path);
    gguf_writer_free(&s.file);
    if (desc.hollow)
        lengthen(path, s.hollow_bytes);
    return model;
}

void tiny_llama_free(tiny_llama *model) {
    arena_free(&model->memory);
}

// ---- The reference ----

// A row per token.
typedef struct rows {
    float *values;
    size_t width, count;
} rows;

static double dot(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

static rows rows_like(tiny_llama *model, rows x, size_t width) {
    return (rows){floats(model, width * x.count), width, x.count};
}

static rows normed(tiny_llama *model, rows x, const float *weight) {
    rows y = rows_like(model, x, x.width);
    for (size_t start = 0; start < x.count * x.width; start += x.width) {
        double size = sqrt(dot(x.values + start, x.values + start, x.width) / (double)x.width + 1e-5);
        for (size_t i = 0; i < x.width; i++)
            y.values[start + i] = (float)(x.values[start + i] / size * weight[i]);
    }
    return y;
}

static rows add_product(rows y, const float *matrix, rows x) {
    for (size_t i = 0; i < y.count * y.width; i++)
        y.values[i] += (float)dot(matrix + i % y.width * x.width, x.values + i / y.width * x.width, x.width);
    return y;
}

static rows product(tiny_llama *model, const float *matrix, rows x, size_t width) {
    return add_product(rows_like(model, x, width), matrix, x);
}

static rows rotated(rows x, const llama_desc *desc) {
    size_t head_size = desc->head_size;
    for (size_t i = 0; i < x.count * x.width; i += 2) {
        size_t position = i / x.width;
        double angle = (double)position * pow(10000, -(double)(i % head_size) / (double)head_size);
        angle /= desc->short_length ? rope_factor(i % head_size / 2, x.count > desc->short_length) : 1;
        double a = x.values[i], b = x.values[i + 1];
        x.values[i] = (float)(a * cos(angle) - b * sin(angle));
        x.values[i + 1] = (float)(a * sin(angle) + b * cos(angle));
    }
    return x;
}

// The scores are small, so their exponentials need no shift.
static rows attention(tiny_llama *model, rows queries, rows keys, rows values) {
    size_t size = model->desc.head_size, sharing = queries.width / keys.width;
    rows mixed = rows_like(model, queries, queries.width);
    for (size_t start = 0; start < queries.count * queries.width; start += size) {
        double total = 0;
        for (size_t seen = 0; seen <= start / queries.width; seen++) {
            size_t at = seen * keys.width + start % queries.width / size / sharing * size;
            double weight = exp(dot(queries.values + start, keys.values + at, size) / sqrt((double)size));
            total += weight;
            for (size_t i = 0; i < size; i++)
                mixed.values[start + i] += (float)weight * values.values[at + i];
        }
        for (size_t i = 0; i < size; i++)
            mixed.values[start + i] /= (float)total;
    }
    return mixed;
}

const float *tiny_llama_logits(tiny_llama *model, const int32_t *tokens, size_t count) {
    const llama_desc *d = &model->desc;
    size_t size = d->head_size;
    rows x = {floats(model, count * d->width), d->width, count};
    for (size_t i = 0; i < count; i++)
        memcpy(x.values + i * x.width, model->embedding + (size_t)tokens[i] * x.width, x.width * sizeof(float));
    for (const struct tiny_layer *w = model->layers; w < model->layers + d->layers; w++) {
        rows input = normed(model, x, w->attention_norm);
        rows queries = rotated(product(model, w->query, input, d->heads * size), d);
        rows keys = rotated(product(model, w->key, input, d->key_heads * size), d);
        add_product(x, w->output, attention(model, queries, keys, product(model, w->value, input, keys.width)));
        input = normed(model, x, w->feed_forward_norm);
        rows gate = product(model, w->gate, input, d->hidden), up = product(model, w->up, input, d->hidden);
        for (size_t i = 0; i < count * d->hidden; i++)
            up.values[i] *= gate.values[i] / (1 + expf(-gate.values[i]));
        add_product(x, w->down, up);
    }
    return product(model, model->head, normed(model, x, model->final_norm), d->vocabulary).values;
}
