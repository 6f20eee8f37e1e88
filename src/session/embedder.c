#include "session/embedder.h"

#include "base/numbers.h"
#include "tokenizer/pairs.h"

#include <math.h>
#include <stdlib.h>

// An attention_range counts rows in 16 bits.
enum { LEAST_ROWS = 64, DEFAULT_CONTEXT = 8192, MAX_CONTEXT = 32768 };

// `inputs` holds these for each row, and then the range to pool for each text.
enum { INPUT_TOKENS, INPUT_POSITIONS, INPUT_RANGES, INPUT_NEAR_RANGES, INPUT_LENGTHS, INPUT_TYPES, INPUT_POOLS };

static const uint32_t default_batch[] = {
    [GPU_DISCRETE] = 2048, [GPU_INTEGRATED] = 512, [GPU_VIRTUAL] = 512, [GPU_CPU] = 256};

bool embedder_check_use(const gnl_model *model, bool pairs, gnl_error *error) {
    if (model->info.reranks == pairs)
        return true;
    return FAIL(error, GNL_ERROR_UNSUPPORTED, "%s",
                pairs ? "this model gives no scores for reranking; use a cross-encoder, such as "
                        "cross-encoder/ms-marco-MiniLM-L6-v2"
                      : "this model is a cross-encoder, and gives no embeddings; use it to rerank");
}

bool embedder_settle_dimensions(const gnl_model *model, uint32_t *dimensions, gnl_error *error) {
    uint32_t width = model->info.width;
    *dimensions = *dimensions ? *dimensions : width;
    if (*dimensions > width)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the model's embeddings have only %u dimensions; ask for no more",
                    width);
    return *dimensions == width || model->info.matryoshka ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "the model does not say that its %u dimensions may be shortened; leave that out, or if it was trained "
                "for it, set \"is_matryoshka\": true in its config.json",
                width);
}

bool gnl_embedding_tokens(const gnl_model *model, const char *input_type, const char *bytes, size_t length,
                          gnl_tokens *tokens, gnl_error *error) {
    if (!model || !model->tokenizer || !tokens || (!bytes && length))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_embedding_tokens was given NULL; pass a model that has its tokenizer, a text and a result");
    span prompt;
    return prompts_choose(&model->prompts, input_type, &prompt, error) &&
           prompts_encode(model->tokenizer, prompt, (span){bytes, length}, 0, (token_budget){0}, tokens, error);
}

bool embedder_set_pooling(gnl_embedder *e, gnl_pooling pooling, gnl_error *error) {
    if ((unsigned)pooling > GNL_POOLING_LAST)
        return FAIL(error, GNL_ERROR_ARGUMENT, "%d is no gnl_pooling; give mean, first or last", (int)pooling);
    pooling = pooling && !e->model->info.reranks ? pooling : e->model->info.pooling;
    if (pooling == GNL_POOLING_UNSTATED)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the model does not state how to pool its tokens; set the pooling to mean, first or last, or use a "
                    "model that was made for embeddings");
    e->desc.pooling = pooling;
    return true;
}

static uint32_t default_context(const gnl_model *model) {
    return model->embedding_length ? model->embedding_length : MIN(model->info.context, DEFAULT_CONTEXT);
}

static bool settle(gnl_embedder *e, gnl_error *error) {
    const gnl_model *model = e->model;
    const gpu_caps *caps = &model->declared.caps;
    if (!model_check_device(model, error))
        return false;
    if (model->embedding_fault.status != GNL_OK)
        return FAIL(error, model->embedding_fault.status, "%s", model->embedding_fault.message);
    if (!embedder_set_pooling(e, e->desc.pooling, error) ||
        !embedder_settle_dimensions(model, &e->desc.dimensions, error))
        return false;
    uint64_t fitting =
        (MIN(caps->max_binding_bytes, caps->max_buffer_bytes) - 1024) / sizeof(float) / model->declared.widest;
    uint32_t most_rows = (uint32_t)MAX(MIN(fitting / 4 * 4, MAX_CONTEXT), 4);
    uint32_t most = model->shape.learned_positions ? MIN(most_rows, model->info.context) : most_rows;
    if (e->desc.context > most)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "this model and device take texts of at most %u tokens; ask for no more context than that", most);
    if (!e->desc.context)
        e->desc.context = MIN(default_context(model), most);
    e->batch = MIN(default_batch[caps->kind], most_rows);
    return true;
}

static bool create_range(const gnl_embedder *e, gpu_range *range, size_t words, gnl_error *error) {
    *range =
        (gpu_range){gpu_buffer_create(e->model->device, words * sizeof(uint32_t), error), 0, words * sizeof(uint32_t)};
    return range->buffer != NULL;
}

static bool allocate(gnl_embedder *e, gnl_error *error) {
    size_t words = INPUT_POOLS * (size_t)ROUND_UP(MAX(e->batch, e->desc.context), 4) + EMBEDDER_STEP_TEXTS;
    e->staging = calloc(words, sizeof *e->staging);
    if (!(e->staging || FAIL_MEMORY(error)) || !create_range(e, &e->inputs, words, error) ||
        !create_range(e, &e->vectors, (size_t)EMBEDDER_STEP_TEXTS * e->model->info.width, error))
        return false;
    e->readback = gpu_readback_create(e->model->device, e->vectors.bytes, error);
    return e->readback != NULL;
}

gnl_embedder *gnl_embedder_create(gnl_model *model, const gnl_embedder_desc *desc, gnl_error *error) {
    if (!model) {
        error_set(error, GNL_ERROR_ARGUMENT, "an embedder needs a model; check the result of gnl_model_load");
        return NULL;
    }
    gnl_embedder *e = calloc(1, sizeof *e);
    if (e)
        *e = (gnl_embedder){.model = model, .desc = desc ? *desc : (gnl_embedder_desc){0}};
    if (e ? settle(e, error) && allocate(e, error) : FAIL_MEMORY(error))
        return e;
    gnl_embedder_free(e);
    return NULL;
}

void gnl_embedder_free(gnl_embedder *embedder) {
    if (!embedder)
        return;
    gnl_device *device = embedder->model->device;
    plan_free(embedder->plan);
    gpu_readback_free(device, embedder->readback);
    gpu_buffer_free(device, embedder->inputs.buffer);
    gpu_buffer_free(device, embedder->vectors.buffer);
    replay_free(&embedder->queue);
    free(embedder->staging);
    free(embedder);
}

static gnl_tensor *row_input(gnl_tensor *inputs, uint32_t index, uint32_t rows) {
    return tensor_as_batch(gnl_slice(inputs, 1, index * rows, rows));
}

static bool build_plan(gnl_embedder *e, uint32_t rows, gnl_error *error) {
    const gnl_model *model = e->model;
    gnl_graph graph = {.caps = model->declared.caps};
    gnl_tensor *inputs =
        graph_external(&graph, TENSOR_U32, SHAPE(1, INPUT_POOLS * rows + EMBEDDER_STEP_TEXTS), e->inputs);
    nn_builder b = {.graph = &graph, .depth = e->desc.context};
    b.tokens = row_input(inputs, INPUT_TOKENS, rows);
    b.indices = b.positions = row_input(inputs, INPUT_POSITIONS, rows);
    b.ranges = row_input(inputs, INPUT_RANGES, rows);
    b.near_ranges = model->shape.reach ? row_input(inputs, INPUT_NEAR_RANGES, rows) : NULL;
    b.exact_keys = model->info.reranks; // a score is read to more digits than a vector's direction
    b.token_types = row_input(inputs, INPUT_TYPES, rows);
    b.lengths = row_input(inputs, INPUT_LENGTHS, rows);
    gnl_tensor *states = b.ranges ? model->architecture->forward(&b, model->weights) : NULL;
    gnl_tensor *pooled = op_mean_rows(states, gnl_slice(inputs, 1, INPUT_POOLS * rows, EMBEDDER_STEP_TEXTS));
    gnl_copy(graph_external(&graph, TENSOR_F32, SHAPE(model->info.width, EMBEDDER_STEP_TEXTS), e->vectors),
             pooled_head_apply(&b, &model->pooled, pooled));
    replay_reset(&e->queue);
    plan_free(e->plan);
    e->plan = plan_create(model->device, &graph, error);
    e->rows = e->plan ? rows : 0;
    graph_free(&graph);
    return e->plan != NULL;
}

static bool check_text(const gnl_embedder *e, const gnl_tokens *tokens, size_t number, gnl_error *error) {
    uint32_t vocabulary = e->model->info.vocabulary;
    if (!tokens->ids || tokens->count == 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "text %zu is empty; give at least one token", number);
    if (tokens->count > e->desc.context && !e->desc.truncate)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "text %zu has %zu tokens, and the context holds %u; split it, or ask to truncate it", number,
                    tokens->count, e->desc.context);
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->ids[i] < 0 || (uint32_t)tokens->ids[i] >= vocabulary)
            return FAIL(error, GNL_ERROR_ARGUMENT,
                        "text %zu has token %d, which is outside the model's vocabulary; use ids from 0 to %u", number,
                        tokens->ids[i], vocabulary - 1);
    return true;
}

static uint32_t length_of(const gnl_embedder *e, const gnl_tokens *tokens) {
    return (uint32_t)MIN(tokens->count, e->desc.context);
}

bool embedder_prepare(gnl_embedder *e, const gnl_tokens *texts, size_t count, gnl_error *error) {
    uint32_t total = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!check_text(e, &texts[i], i + 1, error))
            return false;
        total = MIN(total + length_of(e, &texts[i]), e->batch);
        longest = MAX(longest, length_of(e, &texts[i]));
    }
    uint32_t needed = MAX(total, longest), most = ROUND_UP(MAX(e->batch, e->desc.context), 4);
    return needed <= e->rows || build_plan(e, MIN(MAX(power_of_two_above(needed), LEAST_ROWS), most), error);
}

// A text that is cut keeps the tokens that close every text, as the model was trained with them.
static void stage_text(gnl_embedder *e, const gnl_tokens *tokens, uint32_t first, size_t index) {
    const gnl_model *model = e->model;
    uint32_t length = length_of(e, tokens), last = first + length - 1;
    size_t closing = model->tokenizer ? tokenizer_closing_count(model->tokenizer) : 0, rows = e->rows;
    bool typed = model->info.reranks && model->shape.token_types > 1 && model->tokenizer;
    size_t second = typed ? pair_second_type_start(model->tokenizer, tokens) : length;
    uint32_t reach = model->shape.reach;
    for (uint32_t i = 0; i < length; i++) {
        uint32_t *row = e->staging + first + i;
        row[INPUT_TOKENS * rows] = (uint32_t)tokens->ids[i + closing < length ? i : tokens->count - length + i];
        row[INPUT_POSITIONS * rows] = i;
        row[INPUT_LENGTHS * rows] = length;
        row[INPUT_TYPES * rows] = i >= second;
        row[INPUT_NEAR_RANGES * rows] = attention_range(first + i - MIN(i, reach), MIN(first + i + reach, last));
        row[INPUT_RANGES * rows] = attention_range(first, model->shape.bidirectional ? last : first + i);
    }
    e->staging[INPUT_POOLS * rows + index] = attention_range(e->desc.pooling == GNL_POOLING_LAST ? last : first,
                                                             e->desc.pooling == GNL_POOLING_FIRST ? first : last);
}

bool embedder_queue(gnl_embedder *e, const gnl_tokens *texts, size_t count, size_t *taken, gnl_error *error) {
    if (!model_check_loaded(e->model, error))
        return false;
    memset(e->staging, 0xFF, (size_t)e->inputs.bytes); // rows that see nothing, and ranges of no rows
    uint32_t used = 0;
    for (*taken = 0; *taken < MIN(count, EMBEDDER_STEP_TEXTS); ++*taken) {
        uint32_t length = length_of(e, &texts[*taken]);
        if (used && used + length > MIN(e->batch, e->rows))
            break;
        stage_text(e, &texts[*taken], used, *taken);
        used += length;
    }
    replay_reset(&e->queue);
    e->queue.readback = e->readback;
    e->queue.result = (gpu_range){e->vectors.buffer, 0, (uint64_t)*taken * e->model->info.width * sizeof(float)};
    return replay_add(&e->queue, e->plan, used, error) && gpu_write(e->model->device, e->inputs, e->staging, error);
}

static void finish(const gnl_embedder *e, float *vector, double length) {
    if (e->model->pooled.sigmoid)
        *vector = 1 / (1 + expf(-*vector));
    for (size_t i = 0; !e->model->info.reranks && !e->desc.unnormalized && length > 0 && i < e->desc.dimensions; i++)
        vector[i] = (float)(vector[i] / length);
}

bool embedder_collect(const gnl_embedder *e, size_t taken, float *vectors, gnl_error *error) {
    const float *whole = gpu_readback_data(e->model->device, e->readback);
    size_t dimensions = e->desc.dimensions;
    for (size_t index = 0; index < taken; index++) {
        float *vector =
            memcpy(vectors + index * dimensions, whole + index * e->model->info.width, dimensions * sizeof *vector);
        double squares = 0;
        for (size_t i = 0; i < dimensions; i++)
            squares += (double)vector[i] * vector[i];
        if (!isfinite(squares))
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the model's embeddings are not finite, so its weights are likely corrupt; download it again, "
                        "and test the GPU with `gunnel devices --check`");
        finish(e, vector, sqrt(squares));
    }
    return true;
}
