#include "models/model.h"

#include "base/numbers.h"
#include "formats/ollama.h"
#include "models/pooling.h"
#include "models/sampling_defaults.h"
#include "models/suppression.h"
#include "nn/adapter.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

extern const architecture llama_architecture;
extern const architecture mistral3_architecture;
extern const architecture qwen2_architecture;
extern const architecture qwen3_architecture;
extern const architecture qwen3moe_architecture;
extern const architecture qwen3vl_architecture;
extern const architecture qwen3vlmoe_architecture;
extern const architecture qwen35_architecture;
extern const architecture qwen35moe_architecture;
extern const architecture gpt_oss_architecture;
extern const architecture lfm2_architecture;
extern const architecture phi3_architecture;
extern const architecture gemma3_architecture;
extern const architecture gemma4_architecture;
extern const architecture gemma4_unified_architecture;
extern const architecture granite_architecture;
extern const architecture smollm3_architecture;
extern const architecture gpt2_architecture;
extern const architecture bert_architecture;
extern const architecture roberta_architecture;
extern const architecture mpnet_architecture;
extern const architecture nomic_bert_architecture;
extern const architecture gemma_embedding_architecture;
extern const architecture whisper_architecture;

static const architecture *const architectures[] = {
    &llama_architecture,
    &mistral3_architecture,
    &qwen2_architecture,
    &qwen3_architecture,
    &qwen3moe_architecture,
    &qwen3vl_architecture,
    &qwen3vlmoe_architecture,
    &qwen35_architecture,
    &qwen35moe_architecture,
    &gpt_oss_architecture,
    &lfm2_architecture,
    &phi3_architecture,
    &gemma3_architecture,
    &gemma4_architecture,
    &gemma4_unified_architecture,
    &granite_architecture,
    &smollm3_architecture,
    &gpt2_architecture,
#ifndef GNL_CHAT_ONLY
    &bert_architecture,
    &roberta_architecture,
    &mpnet_architecture,
    &nomic_bert_architecture,
    &gemma_embedding_architecture,
    &whisper_architecture,
#endif
};

static const architecture *find_architecture(const checkpoint *source, gnl_error *error) {
    bool gguf = checkpoint_kind_of(source) == CHECKPOINT_GGUF;
    const char *key = gguf ? "general.architecture" : "model_type";
    const meta_value *name = checkpoint_meta(source, key);
    if (!name || name->kind != META_STRING) {
        error_set(error, GNL_ERROR_FORMAT, "the model does not state its %s; download or convert it again", key);
        return NULL;
    }
    text known = {0};
    const architecture *found = NULL;
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const architecture *candidate = architectures[i];
        if (gguf && i && strcmp(candidate->name, architectures[i - 1]->name) == 0)
            continue; // a variant that only folders tell apart
        if (gguf && candidate->folders_only)
            continue;
        const char *const *names = gguf ? &candidate->name : candidate->hugging_face_types;
        for (size_t n = 0; n < (gguf ? 1 : COUNT_OF(candidate->hugging_face_types)) && names[n]; n++) {
            found = span_is(name->string, names[n]) ? candidate : found;
            text_printf(&known, "%s%s", known.length ? ", " : "", names[n]);
        }
    }
    if (!found)
        error_set(error, GNL_ERROR_UNSUPPORTED, "the architecture \"%.*s\" is not supported; use a model of type %s",
                  (int)MIN(name->string.length, 80), name->string.data, text_string(&known));
    text_free(&known);
    return found;
}

static bool is_ignored(const architecture *kind, const char *tensor) {
    for (size_t i = 0; i < COUNT_OF(kind->ignored) && kind->ignored[i]; i++)
        if (strstr(tensor, kind->ignored[i]))
            return true;
    return strstr(tensor, "rotary_emb.inv_freq") != NULL; // old checkpoints saved this table
}

static bool is_spare(const nn_loader *loader, const char *tensor) {
    return loader->first_spare_layer && strncmp(tensor, "blk.", 4) == 0 &&
           strtoul(tensor + 4, NULL, 10) >= loader->first_spare_layer;
}

// A weight that nothing reads marks a variant of the architecture, which would give wrong answers.
static bool check_all_used(const architecture *kind, const nn_loader *loader, gnl_error *error) {
    for (size_t i = 0; i < checkpoint_tensor_count(loader->source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(loader->source, i);
        if (!is_ignored(kind, tensor->name) && !is_spare(loader, tensor->name) && !nn_is_uploaded(loader, tensor))
            return FAIL(error, GNL_ERROR_UNSUPPORTED,
                        "the model has a tensor %s, which %s with its settings does "
                        "not use; this variant is not supported",
                        tensor->name, loader->architecture);
    }
    return true;
}

static bool choose_cache(nn_loader *loader, const char *name, gnl_error *error) {
    const quant_format *format = quant_find(name ? name : "F16");
    loader->byte_cache = format == quant_find("Q8_0");
    if (!loader->byte_cache && format != quant_find("F16"))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the KV cache cannot be kept as \"%s\"; use f16 or q8_0", name);
    for (size_t i = 0; loader->byte_cache && i < loader->cache_count; i++)
        if (loader->caches[i].head_size % 32)
            return FAIL(error, GNL_ERROR_UNSUPPORTED,
                        "a q8_0 KV cache needs a head size that is a multiple of 32, and this model's is %u; use f16",
                        loader->caches[i].head_size);
    return true;
}

static void declare_weights(gnl_model *model) {
    const architecture *kind = model->architecture;
    nn_loader *loader = &model->declared;
#ifndef GNL_CHAT_ONLY
    nn_adapter_begin(loader);
#endif
    model->weights = kind->load(loader, &model->shape);
    model->pooled = pooled_head_load(loader, &model->shape);
#ifndef GNL_CHAT_ONLY
    const char *unused = nn_adapter_finish(loader, kind->ignored, COUNT_OF(kind->ignored));
    if (unused && model->device)
        log_write(gpu_logger(model->device), GNL_LOG_WARNING,
                  "the adapter's tensors that play no part in text go unused, such as %.160s", unused);
#endif
}

static bool declare(gnl_model *model, const checkpoint *source, const gnl_model_desc *desc, gnl_error *error) {
    nn_loader *loader = &model->declared;
    const char *quant = desc->quant;
    loader->quantize_to = quant ? quant_find(quant) : NULL;
    if (quant && !(loader->quantize_to && loader->quantize_to->integer && loader->quantize_to->encode))
        return FAIL(error, GNL_ERROR_ARGUMENT, "cannot quantize to \"%s\" while loading; use q8_0 or q4_0", quant);
    if (checkpoint_meta(source, "adapter.type"))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the file is a LoRA adapter; load the model that it was trained on, and give this as its adapter");
    model->architecture = ollama_check(source, error) ? find_architecture(source, error) : NULL;
    if (!model->architecture)
        return false;
    if (checkpoint_tensor_count(source) == 0)
        return FAIL(error, GNL_ERROR_FORMAT, "the file holds no weights, only settings; use the whole model");
    loader->source = source;
    loader->architecture = model->architecture->name;
    loader->defaults = model->architecture->defaults;
    declare_weights(model);
    model->prompts = prompts_load(loader, &model->shape);
    model->suppressed = suppression_declare(loader, model->shape.vocabulary);
    if (nn_failed(loader))
        return FAIL(error, loader->error.status, "%s", loader->error.message) || ollama_explain(source, error);

    nn_sort_uploads(loader);
    model->info = (gnl_model_info){.architecture = model->architecture->name,
                                   .vocabulary = model->shape.vocabulary,
                                   .context = model->shape.context,
                                   .sampling = sampling_defaults(source),
                                   .transcribes = model->architecture->transcribes,
                                   .writes_text = !model->shape.headless,
                                   .width = model->pooled.width,
                                   .reranks = model->pooled.scores,
                                   .matryoshka = model->shape.matryoshka || matryoshka_stated(source),
                                   .pooling = model->pooled.scores ? GNL_POOLING_FIRST
                                                                   : pooling_stated(loader, &model->embedding_fault)};
    model->pictures = picture_settings_read(source);
    model->embedding_length = MIN(embedding_length_stated(source, model->info.reranks), model->info.context);
    if (!model->architecture->embeds)
        error_set(&model->embedding_fault, GNL_ERROR_UNSUPPORTED,
                  "embeddings from %s models are not supported; use a model that was made for them",
                  loader->architecture);
    for (size_t i = 0; i < loader->range_count; i++)
        model->info.weight_bytes += loader->ranges[i]->bytes;
    bool converts = false;
    for (size_t i = 0; i < loader->upload_count; i++) {
        const nn_upload *upload = &loader->uploads[i];
        model->info.parameters += upload->host || upload->adapter || (upload->field && upload->field->plane)
                                      ? 0
                                      : (uint64_t)upload->columns * upload->rows;
        model->file_bytes += nn_upload_bytes(upload);
        converts |= upload->target && upload->target->format == loader->quantize_to;
    }
    if (!desc->mmproj || *desc->mmproj)
        model_find_vision(model, source);
    if (!choose_cache(loader, desc->kv_cache, error))
        return false;
    if (quant && !converts && model->device)
        log_write(gpu_logger(model->device), GNL_LOG_WARNING, "the model has no float matrices to quantize to %s",
                  quant);
    return check_all_used(model->architecture, loader, error) || ollama_explain(source, error);
}

#ifdef __wasm__
#define PAST_ONE_GPU ""
#else
#define PAST_ONE_GPU                                                                                                   \
    ". llama.cpp with gunnel's ggml plug-in can keep part of a model on the CPU, or split it between GPUs and "        \
    "machines; see docs/ggml.md"
#endif

static bool allocate(gnl_model *model, gnl_error *error) {
    const nn_loader *loader = &model->declared;
    gnl_error cause = {0};
    if (slabs_allocate(&model->buffers, model->device, loader->ranges, loader->range_count, &cause))
        return true;
    if (cause.status != GNL_ERROR_MEMORY)
        return FAIL(error, cause.status, "%s", cause.message);
    return FAIL(error, GNL_ERROR_MEMORY,
                "the model's weights need %.0f MiB, and %s had room for only %.0f MiB; use a smaller model, "
                "quantize it while loading, or close other programs that use the GPU" PAST_ONE_GPU,
                (double)model->info.weight_bytes / MIB, gnl_device_name(model->device),
                (double)model->buffers.bytes / MIB);
}

gnl_model *model_begin(gnl_device *device, const checkpoint *source, const gnl_model_desc *desc, gnl_error *error) {
    gnl_model *model = calloc(1, sizeof *model);
    if (!model) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    model->device = device;
    model->declared.caps = *gpu_capabilities(device);
    if (declare(model, source, desc, error) &&
        (desc->no_tokenizer || (model->tokenizer = tokenizer_create(source, error))) && allocate(model, error) &&
        suppression_write(&model->declared, model->suppressed, device, error))
        return model;
    gnl_model_free(model);
    return NULL;
}

gnl_model *model_inspect(const checkpoint *source, const gnl_model_desc *desc, gnl_error *error) {
    gnl_model *model = calloc(1, sizeof *model);
    if (model)
        model->declared.caps =
            (gpu_caps){.kind = GPU_DISCRETE, .max_binding_bytes = 1024 * MIB, .max_buffer_bytes = 1024 * MIB};
    if (model ? declare(model, source, desc, error) : FAIL_MEMORY(error))
        return model;
    gnl_model_free(model);
    return NULL;
}

bool model_wants(const gnl_model *model, checkpoint_read *read) {
    nn_upload_cursor cursor = model->cursor;
    nn_transfer next = {0};
    bool wanted = model->declared.source && nn_transfer_next(&model->declared, &cursor, NN_TRANSFER_BYTES, &next);
    *read = next.read;
    return wanted;
}

bool model_supply(gnl_model *model, const uint8_t *bytes, gnl_error *error) {
    checkpoint_read next;
    return nn_transfer_next(&model->declared, &model->cursor, NN_TRANSFER_BYTES, &model->transfer) &&
           nn_transfer_prepare(&model->transfer, bytes, error) &&
           nn_transfer_send(&model->transfer, model->device, error) &&
           (model_wants(model, &next) || model_finish(model, error));
}

bool model_finish(gnl_model *model, gnl_error *error) {
    nn_transfer_free(&model->transfer);
    if (!nn_write_rope_tables(&model->declared, model->device, error) ||
        !gpu_submit(model->device, &(gpu_work){0}, error))
        return false;
    model->declared.source = NULL; // from here on it counts as loaded
    return true;
}

bool model_check_device(const gnl_model *model, gnl_error *error) {
    return model->device || FAIL(error, GNL_ERROR_ARGUMENT, "the model was only inspected; load it on a device");
}

bool model_check_loaded(const gnl_model *model, gnl_error *error) {
    return !model->declared.source ||
           FAIL(error, GNL_ERROR_ARGUMENT,
                "the model has no weights yet; finish its load, or if that failed, load it again");
}

void gnl_model_free(gnl_model *model) {
    if (!model)
        return;
    model_free_vision(model);
    slabs_free(&model->buffers, model->device);
    nn_transfer_free(&model->transfer);
    nn_loader_free(&model->declared);
    gnl_tokenizer_free(model->tokenizer);
    if (model->origin)
        model->origin->free(model->origin);
    free(model);
}

const gnl_model_info *gnl_model_describe(const gnl_model *model) {
    return &model->info;
}

const gnl_tokenizer *gnl_model_tokenizer(const gnl_model *model) {
    return model->tokenizer;
}
