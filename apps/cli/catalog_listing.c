#include "catalog_listing.h"

#include "hub/platform.h"
#include "native/files.h"
#include "native/mmproj.h"
#include "session/runner.h"

// The type that holds the most bytes.
static json_t *main_type(const checkpoint *source, json_int_t *all_bytes) {
    json_t *bytes_by_type = json_object();
    const char *best = "";
    for (size_t i = 0; i < checkpoint_tensor_count(source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(source, i);
        json_int_t bytes = json_integer_value(json_object_get(bytes_by_type, tensor->type)) + (json_int_t)tensor->bytes;
        best = bytes > json_integer_value(json_object_get(bytes_by_type, best)) ? tensor->type : best;
        json_object_set_new(bytes_by_type, tensor->type, json_integer(bytes));
        *all_bytes += (json_int_t)tensor->bytes;
    }
    json_decref(bytes_by_type);
    return json_string(best);
}

static json_t *describe(const char *name, const char *path, const checkpoint *source, const gnl_model *model) {
    const gnl_model_info *info = &model->info;
    const gnl_sampling *sampling = &info->sampling;
    json_t *defaults =
        json_pack("{sf sI sf sf sf}", "temperature", sampling->temperature, "top_k", (json_int_t)sampling->top_k,
                  "top_p", sampling->top_p, "min_p", sampling->min_p, "repeat_penalty", sampling->repeat_penalty);
    json_int_t context = model->embedding_length ? model->embedding_length : runner_estimate(model, 0).context,
               bytes = 0;
    json_t *type = main_type(source, &bytes);
    json_t *meta =
        json_pack("{sI sI sI sI sI sI ss ss so sb sb sb so}", "n_ctx", context, "n_ctx_train",
                  (json_int_t)info->context, "n_vocab", (json_int_t)info->vocabulary, "n_embd", (json_int_t)info->width,
                  "n_params", (json_int_t)info->parameters, "size", bytes, "architecture", info->architecture, "format",
                  checkpoint_kind_of(source) == CHECKPOINT_GGUF ? "gguf" : "safetensors", "quantization", type,
                  "vision", info->vision, "completions", info->writes_text, "embeddings",
                  info->pooling && !info->reranks && model->embedding_fault.status == GNL_OK, "sampling", defaults);
    json_object_set_new(meta, "transcriptions", json_boolean(info->transcribes));
    json_object_set_new(meta, "reranking", json_boolean(info->reranks));
    return json_pack("{ss ss sI ss so}", "id", name, "object", "model", "created", (json_int_t)platform_modified(path),
                     "owned_by", "gunnel", "meta", meta);
}

json_t *catalog_listing(const char *name, const gnl_model_desc *desc, model_demand *demand, gnl_error *error) {
    model_files *files = model_files_open(desc->path, true, error);
    const checkpoint *source =
        files && model_files_add_adapter(files, desc->lora, error) ? model_files_checkpoint(files) : NULL;
    gnl_model *model = source ? model_inspect(source, desc, error) : NULL;
    json_t *listing = NULL;
    if (model && model_load_mmproj(model, desc, error)) {
        *demand = model_demand_of(model);
        listing = describe(name, desc->path, source, model);
        if (!listing)
            error_set(error, GNL_ERROR_ARGUMENT, "the model's name is not UTF-8; rename it, or give it an --alias");
    }
    gnl_model_free(model);
    model_files_close(files);
    return listing;
}
