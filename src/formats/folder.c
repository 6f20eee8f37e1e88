// A Hugging Face folder: settings, tokenizer documents, and safetensors weights in one file or behind an index.
#include "base/numbers.h"
#include "formats/config.h"
#include "formats/file_names.h"

#include <jansson.h>
#include <stdio.h>

// The files are asked for in this order. The pickles only serve to explain why there are no weights.
enum {
    STEP_TOKENIZER,
    STEP_GENERATION_CONFIG = STEP_TOKENIZER + DOCUMENT_COUNT,
    STEP_CONFIG,
    STEP_PROCESSOR,    // only for a model that sees
    STEP_PREPROCESSOR, // and only if that has no image processor
    STEP_MODULES,
    STEP_POOLING, // these only beside modules.json
    STEP_SENTENCE,
    STEP_RETRIEVAL,
    STEP_DENSE_CONFIG, // these two in the folder of each dense module
    STEP_DENSE_WEIGHTS,
    STEP_WEIGHTS,
    STEP_INDEX,
    STEP_PICKLE,
    STEP_PICKLE_INDEX,
    STEP_ADAPTER_CONFIG, // an adapter has only these three
    STEP_ADAPTER_WEIGHTS,
    STEP_ADAPTER_PICKLE,
    STEP_SHARDS,
};

enum { MAX_CONFIG_MIB = 8 };

static const char *const step_files[STEP_SHARDS] = {
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    [STEP_GENERATION_CONFIG] = "generation_config.json",
    [STEP_CONFIG] = "config.json",
    [STEP_PROCESSOR] = "processor_config.json",
    [STEP_PREPROCESSOR] = "preprocessor_config.json",
    [STEP_MODULES] = "modules.json",
    [STEP_POOLING] = "1_Pooling/config.json",
    [STEP_SENTENCE] = "sentence_bert_config.json",
    [STEP_RETRIEVAL] = "config_sentence_transformers.json",
    [STEP_DENSE_CONFIG] = "config.json",
    [STEP_DENSE_WEIGHTS] = "model.safetensors",
    [STEP_WEIGHTS] = "model.safetensors",
    [STEP_INDEX] = "model.safetensors.index.json",
    [STEP_PICKLE] = "pytorch_model.bin",
    [STEP_PICKLE_INDEX] = "pytorch_model.bin.index.json",
    [STEP_ADAPTER_CONFIG] = "adapter_config.json",
    [STEP_ADAPTER_WEIGHTS] = "adapter_model.safetensors",
    [STEP_ADAPTER_PICKLE] = "adapter_model.bin",
};

span checkpoint_document(const checkpoint *source, const char *name) {
    for (size_t i = 0; i < DOCUMENT_COUNT; i++)
        if (strcmp(step_files[STEP_TOKENIZER + i], name) == 0)
            return source->documents[i];
    return (span){0};
}

void folder_begin(checkpoint *source) {
    reader_open(source, step_files[0]);
}

void folder_begin_adapter(checkpoint *source) {
    source->folder.step = STEP_ADAPTER_CONFIG;
    reader_open(source, step_files[STEP_ADAPTER_CONFIG]);
}

void folder_free(checkpoint *source) {
    json_decref(source->folder.index);
    source->folder.index = NULL;
}

// NULL when memory runs out.
static const char *in_module(checkpoint *source, char separator, const char *name) {
    size_t size = strlen(source->folder.module) + strlen(name) + 2;
    char *joined = arena_alloc(&source->memory, size, 1);
    if (joined)
        snprintf(joined, size, "%s%c%s", source->folder.module, separator, name);
    return joined;
}

// False when all have been read.
static bool next_dense_module(folder_progress *folder) {
    for (unsigned i = 0; i < CHECKPOINT_MAX_MODULES; i++) {
        if (folder->dense_modules & 1U << i) {
            folder->dense_modules -= 1U << i;
            snprintf(folder->module, sizeof folder->module, "%u_Dense", i);
            return true;
        }
    }
    return false;
}

static bool next_step(checkpoint *source, gnl_error *error) {
    if (++source->folder.step == STEP_PROCESSOR && !source->weights)
        return reader_finish(source, error);
    if ((source->folder.step == STEP_PROCESSOR && !checkpoint_has_keys(source, "vision_config.")) ||
        (source->folder.step == STEP_PREPROCESSOR && checkpoint_has_keys(source, "processor.image_processor.")))
        source->folder.step = STEP_MODULES;
    size_t *step = &source->folder.step;
    if (*step == STEP_DENSE_CONFIG || *step == STEP_WEIGHTS)
        *step = next_dense_module(&source->folder) ? STEP_DENSE_CONFIG : STEP_WEIGHTS;
    bool nested = *step == STEP_DENSE_CONFIG || *step == STEP_DENSE_WEIGHTS;
    const char *file = nested ? in_module(source, '/', step_files[*step]) : step_files[*step];
    if (file)
        reader_open(source, file);
    return file || FAIL_MEMORY(error);
}

static json_t *weight_map(const checkpoint *source) {
    return json_object_get(source->folder.index, "weight_map");
}

static bool check_against_index(const checkpoint *source, gnl_error *error) {
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach(weight_map(source), name, file) {
        if (!checkpoint_find(source, name))
            return FAIL(error, GNL_ERROR_FORMAT,
                        "the index lists tensor '%.200s' in %.200s, but no shard has it; download the model again",
                        name, json_string_value(file));
    }
    return true;
}

static bool next_shard(checkpoint *source, gnl_error *error) {
    folder_progress *folder = &source->folder;
    if (folder->next_shard < folder->shard_count) {
        reader_open(source, folder->shards[folder->next_shard++]);
        return true;
    }
    bool ok = reader_finish(source, error) && check_against_index(source, error);
    folder_free(source);
    return ok;
}

// `seen` is the set of the shards listed so far.
static bool list_shard(checkpoint *source, const char *file, json_t *seen, gnl_error *error) {
    if (!file || !name_stays_inside(file))
        return FAIL(error, GNL_ERROR_FORMAT, "names '%.200s', which is no file inside the model's folder%s",
                    file ? file : "", DOWNLOAD_AGAIN);
    if (json_object_get(seen, file))
        return true;
    const char *copy = arena_string(&source->memory, file, strlen(file));
    source->folder.shards[source->folder.shard_count++] = copy;
    return (copy && json_object_set_new(seen, file, json_true()) == 0) || FAIL_MEMORY(error);
}

static bool take_index(checkpoint *source, span json, gnl_error *error) {
    folder_progress *folder = &source->folder;
    json_error_t fault;
    folder->index = json_loadb(json.data, json.length, 0, &fault);
    if (!folder->index)
        return FAIL(error, GNL_ERROR_FORMAT, "is not valid JSON (line %d: %s)" DOWNLOAD_AGAIN, fault.line, fault.text);
    if (!json_object_size(weight_map(source)))
        return FAIL(error, GNL_ERROR_FORMAT, "has no weight_map" DOWNLOAD_AGAIN);
    folder->shards =
        (const char **)arena_alloc(&source->memory, json_object_size(weight_map(source)), sizeof *folder->shards);
    json_t *seen = json_object();
    bool ok = (folder->shards && seen) || FAIL_MEMORY(error);
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach(weight_map(source), name, file) {
        ok = ok && list_shard(source, json_string_value(file), seen, error);
    }
    json_decref(seen);
    folder->step = STEP_SHARDS;
    return ok && next_shard(source, error);
}

static unsigned text_limit_mib(size_t step) {
    if (step == STEP_INDEX)
        return MAX_TABLE_MIB;
    return step >= STEP_GENERATION_CONFIG ? MAX_CONFIG_MIB : MAX_HEADER_MIB;
}

// What starts the keys of a file of settings. NULL for other files.
static const char *const key_prefixes[STEP_SHARDS] = {[STEP_GENERATION_CONFIG] = "generation.",
                                                      [STEP_CONFIG] = "",
                                                      [STEP_PROCESSOR] = "processor.",
                                                      [STEP_PREPROCESSOR] = "processor.image_processor.",
                                                      [STEP_POOLING] = "pooling.",
                                                      [STEP_SENTENCE] = "sentence.",
                                                      [STEP_RETRIEVAL] = "retrieval.",
                                                      [STEP_ADAPTER_CONFIG] = ""};

static bool take_text(checkpoint *source, gnl_error *error) {
    size_t step = source->folder.step;
    bool may_be_empty = name_ends_with(step_files[step], ".jinja");
    if ((source->file_bytes || !may_be_empty) && !reader_refuse_foreign(source, error))
        return false;
    if (source->file_bytes > text_limit_mib(step) * MIB)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "is larger than the limit of %u MiB, so it is probably corrupt" DOWNLOAD_AGAIN,
                    text_limit_mib(step));
    if (source->head.length < source->file_bytes)
        return reader_extend(source, source->file_bytes, error);
    span contents = {source->head.data, source->head.length};
    if (strncmp(contents.data, "\xef\xbb\xbf", 3) == 0)
        contents = (span){contents.data + 3, contents.length - 3};

    if (step < STEP_TOKENIZER + DOCUMENT_COUNT) {
        contents.data = arena_string(&source->memory, contents.data, contents.length);
        source->documents[step - STEP_TOKENIZER] = contents;
        return contents.data ? next_step(source, error) : FAIL_MEMORY(error);
    }
    if (step == STEP_INDEX)
        return take_index(source, contents, error);
    if (step == STEP_MODULES)
        return config_add_modules(source, contents, error) && next_step(source, error);
    const char *prefix = step == STEP_DENSE_CONFIG ? in_module(source, '.', "") : key_prefixes[step];
    return (prefix || FAIL_MEMORY(error)) && config_add(source, contents, prefix, error) && next_step(source, error);
}

static bool skip_missing(checkpoint *source, gnl_error *error) {
    switch (source->folder.step) {
    case STEP_CONFIG:
        if (source->weights || !source->documents[STEP_TOKENIZER].data)
            return FAIL(error, GNL_ERROR_IO, "no such file; name a Hugging Face model folder or a GGUF file");
        return next_step(source, error);
    case STEP_MODULES:
        source->folder.step = STEP_RETRIEVAL;
        return next_step(source, error);
    case STEP_DENSE_CONFIG:
    case STEP_DENSE_WEIGHTS:
        return FAIL(error, GNL_ERROR_IO,
                    "no such file, yet modules.json lists that layer; download it, or if it comes only as "
                    "pytorch_model.bin, load the model in sentence-transformers and save it again");
    case STEP_ADAPTER_PICKLE:
        source->wanted.file = step_files[STEP_ADAPTER_WEIGHTS];
        return FAIL(error, GNL_ERROR_IO, "no such file; download the adapter's weights");
    case STEP_ADAPTER_CONFIG:
        return FAIL(error, GNL_ERROR_IO, "no such file; name a PEFT adapter's folder or a GGUF adapter");
    case STEP_PICKLE_INDEX:
        source->wanted.file = step_files[STEP_WEIGHTS];
        return FAIL(error, GNL_ERROR_IO, "no such file, and no %s either; download the model's weights",
                    step_files[STEP_INDEX]);
    case STEP_SHARDS:
        return FAIL(error, GNL_ERROR_IO, "this shard of the model is missing; put all shards in one folder");
    default:
        return next_step(source, error);
    }
}

static bool take_dense_weights(checkpoint *source, gnl_error *error) {
    size_t first = source->tensor_count;
    bool done = false;
    if (!safetensors_advance(source, &done, error))
        return false;
    for (size_t i = first; i < source->tensor_count; i++) {
        source->tensors[i].name = in_module(source, '.', source->tensors[i].name);
        if (!source->tensors[i].name)
            return FAIL_MEMORY(error);
    }
    return !done || next_step(source, error);
}

bool folder_advance(checkpoint *source, gnl_error *error) {
    size_t step = source->folder.step;
    if (source->missing)
        return skip_missing(source, error);
    if (step == STEP_PICKLE || step == STEP_PICKLE_INDEX || step == STEP_ADAPTER_PICKLE)
        return FAIL(error, GNL_ERROR_UNSUPPORTED,
                    "gunnel does not read PyTorch's pickled weights; load the model in transformers and call "
                    "save_pretrained to get safetensors, or use a GGUF version");
    if (step == STEP_DENSE_WEIGHTS)
        return take_dense_weights(source, error);
    if (step != STEP_WEIGHTS && step != STEP_ADAPTER_WEIGHTS && step != STEP_SHARDS)
        return take_text(source, error);
    bool done = false;
    return safetensors_advance(source, &done, error) && (!done || next_shard(source, error));
}
