// Describes a model from its files alone, so it also serves for models that gunnel cannot run.
#include "base/numbers.h"
#include "commands.h"
#include "locate.h"
#include "native/files.h"
#include "output.h"
#include "session/runner.h"
#include "speech/transcriber.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

typedef struct dimension {
    const char *name;
    const char *gguf_key; // follows the architecture's name and a dot
    const char *config_key;
} dimension;

static const dimension dimensions[] = {
    {"context", "context_length", "max_position_embeddings"},
    {"layers", "block_count", "num_hidden_layers"},
    {"width", "embedding_length", "hidden_size"},
    {"feed_forward", "feed_forward_length", "intermediate_size"},
    {"heads", "attention.head_count", "num_attention_heads"},
    {"kv_heads", "attention.head_count_kv", "num_key_value_heads"},
};

// NULL for what is absent or has no JSON form; setting a key to NULL leaves it out.
static json_t *meta_json(const meta_value *value) {
    if (!value)
        return NULL;
    switch (value->kind) {
    case META_INTEGER:
        return json_integer(value->integer);
    case META_REAL:
        return json_real(value->real);
    case META_BOOL:
        return json_boolean(value->integer);
    case META_STRING:
        return json_stringn(value->string.data, value->string.length);
    case META_ARRAY:
        return json_pack("{sI}", "array_length", (json_int_t)value->count);
    }
    return NULL;
}

static void add_shape(json_t *facts, const checkpoint *source) {
    bool gguf = checkpoint_kind_of(source) == CHECKPOINT_GGUF;
    json_object_set_new(facts, "format", json_string(gguf ? "GGUF" : "safetensors"));
    json_object_set_new(facts, "name", meta_json(checkpoint_meta(source, "general.name")));
    json_object_set_new(facts, "architecture",
                        meta_json(checkpoint_meta(source, gguf ? "general.architecture" : "model_type")));
    const char *kind = json_string_value(json_object_get(facts, "architecture"));
    for (size_t i = 0; kind && i < COUNT_OF(dimensions); i++) {
        char key[256];
        snprintf(key, sizeof key, "%s.%s", gguf ? kind : "text_config",
                 gguf ? dimensions[i].gguf_key : dimensions[i].config_key);
        const meta_value *value = checkpoint_meta(source, key);
        if (!value && !gguf)
            value = checkpoint_meta(source, dimensions[i].config_key);
        json_object_set_new(facts, dimensions[i].name, meta_json(value));
    }
}

static void add_tensors(json_t *facts, const checkpoint *source) {
    json_t *types = json_object();
    uint64_t parameters = 0, bytes = 0;
    for (size_t i = 0; i < checkpoint_tensor_count(source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(source, i);
        parameters += tensor->shape[0] * tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
        bytes += tensor->bytes;
        json_int_t earlier = json_integer_value(json_object_get(types, tensor->type));
        json_object_set_new(types, tensor->type, json_integer(earlier + 1));
    }
    json_object_set_new(facts, "parameters", json_integer((json_int_t)parameters));
    json_object_set_new(facts, "weight_bytes", json_integer((json_int_t)bytes));
    json_object_set_new(facts, "tensors", types);
}

static bool add_tokenizer(json_t *facts, const checkpoint *source, gnl_error *fault) {
    gnl_tokenizer *tokenizer = tokenizer_create(source, fault);
    if (!tokenizer)
        return false;
    json_object_set_new(facts, "vocabulary", json_integer(tokenizer_size(tokenizer)));
    json_object_set_new(facts, "chat_template", json_boolean(tokenizer_chat_template(tokenizer, false).data));
    gnl_tokenizer_free(tokenizer);
    return true;
}

// Left out when there is no such GPU, or it states no budget.
static void add_budget(json_t *facts, const invocation *call, uint64_t needed) {
    gnl_adapter adapter;
    if (!gnl_device_choose(&(gnl_device_desc){.spec = call->device, .limits = call->limits}, &adapter, NULL) ||
        adapter.features.memory_bytes == 0)
        return;
    uint64_t budget = MIN(adapter.features.memory_bytes, INT64_MAX);
    json_object_set_new(facts, "gpu", json_string(adapter.name));
    json_object_set_new(facts, "gpu_budget_bytes", json_integer((json_int_t)budget));
    json_object_set_new(facts, "fits", json_boolean(needed <= budget));
}

static void add_memory(json_t *facts, const gnl_model *model, const invocation *call) {
    bool transcribes = model->info.transcribes;
    gnl_session_info session = transcribes ? transcriber_estimate(model) : runner_estimate(model, call->context);
    uint64_t total = model->info.weight_bytes + session.cache_bytes + session.work_bytes;
    bool embeds = model->shape.headless || model->info.pooling;
    const char *use = embeds ? "embeddings" : "text";
    use = model->info.reranks ? "reranking" : use;
    json_object_set_new(facts, "use", json_string(transcribes ? "speech" : use));
    json_object_set_new(facts, "gpu_context", json_integer(session.context));
    json_object_set_new(facts, "gpu_weight_bytes", json_integer((json_int_t)model->info.weight_bytes));
    json_object_set_new(facts, "gpu_cache_bytes", json_integer((json_int_t)session.cache_bytes));
    json_object_set_new(facts, "gpu_total_bytes", json_integer((json_int_t)total));
    add_budget(facts, call, total);
}

// `fault` already holds the tokenizer's, if it has one. The model's own goes first, as it does in loading.
static void add_verdict(json_t *facts, const checkpoint *source, const invocation *call, gnl_error *fault) {
    gnl_model *model =
        model_inspect(source, &(gnl_model_desc){.quant = call->quant, .kv_cache = call->kv_cache}, fault);
    if (model && model->shape.headless && !model->info.transcribes && model->embedding_fault.status != GNL_OK)
        *fault = model->embedding_fault;
    if (model && model->shape.learned_positions && call->context > model->info.context)
        error_set(fault, GNL_ERROR_LIMIT,
                  "the model has positions for only %u tokens; ask for no more context than that", model->info.context);
    json_object_set_new(facts, "runs", json_boolean(fault->status == GNL_OK));
    if (fault->status != GNL_OK)
        json_object_set_new(facts, "reason", json_string(fault->message));
    else if (model)
        add_memory(facts, model, call);
    gnl_model_free(model);
}

static void add_metadata(json_t *facts, const checkpoint *source) {
    json_t *metadata = json_object();
    for (size_t i = 0; i < checkpoint_meta_count(source); i++) {
        const char *key = NULL;
        const meta_value *value = checkpoint_meta_at(source, i, &key);
        json_object_set_new(metadata, key, meta_json(value));
    }
    json_object_set_new(facts, "metadata", metadata);
}

static void print_value(json_t *value) {
    const char *key = NULL, *separator = "";
    json_t *item = NULL;
    if (json_is_string(value))
        output_text(span_of(json_string_value(value)));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "yes" : "no", stdout);
    else if (json_is_number(value))
        printf("%.15g", json_number_value(value));
    else if (json_object_size(value) == 0)
        fputs("none", stdout);
    json_object_foreach(value, key, item) {
        printf("%s%.0f %s", separator, json_number_value(item), key);
        separator = ", ";
    }
}

static void print_facts(json_t *facts) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(facts, key, value) {
        printf("%-18s", key);
        print_value(value);
        if (strstr(key, "_bytes"))
            printf(" (%.1f MiB)", json_number_value(value) / MIB);
        putchar('\n');
    }
}

// `path` is NULL for a model that is still on the Hub.
static bool describe(const invocation *call, const char *path, const checkpoint *source, bool as_json,
                     gnl_error *error) {
    json_t *facts = json_object();
    if (!facts)
        return FAIL_MEMORY(error);
    json_object_set_new(facts, path ? "path" : "downloaded", path ? json_string(path) : json_false());
    add_shape(facts, source);
    gnl_error fault = {0};
    if (!add_tokenizer(facts, source, &fault))
        notice("warning: %s", fault.message);
    if (path || checkpoint_tensor_count(source))
        add_tensors(facts, source);
    add_verdict(facts, source, call, &fault);
    if (as_json) {
        add_metadata(facts, source);
        return output_json(facts, error);
    }
    print_facts(facts);
    json_decref(facts);
    return true;
}

typedef struct info_job {
    const invocation *call;
    bool as_json, described;
} info_job;

// The headers are all that it takes, so the weights stay where they are.
static bool describe_preview(void *user, const checkpoint *headers, gnl_error *error) {
    info_job *job = user;
    job->described = describe(job->call, NULL, headers, job->as_json, error);
    return job->described && FAIL(error, GNL_ERROR_CANCELLED, "the weights are not needed");
}

bool command_info(invocation *call, gnl_error *error) {
    info_job job = {.call = call};
    const option table[] = {{"--json", NULL, OPTION_FLAG, &job.as_json, .help = "print JSON, with all metadata"}, {0}};
    if (!options_parse(call, table, error))
        return false;
    char *path = locate_previewed(call->model, describe_preview, &job, error);
    model_files *files = path ? model_files_open(path, true, error) : NULL;
    bool done = job.described || (files && model_files_add_adapter(files, call->lora, error) &&
                                  describe(call, path, model_files_checkpoint(files), job.as_json, error));
    model_files_close(files);
    free(path);
    return done;
}
