#include "nn/adapter.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "tokenizer/pattern.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_ALPHA_PATTERNS = 2048, NAME_BYTES = 200 };

typedef struct nn_adapter {
    const checkpoint *source;
    bool *used;         // by the tensors' numbers
    char for_base[140]; // " for" and the model that it names, or empty
} nn_adapter;

#define FAIL_OTHER_BASE(l, format, ...)                                                                                \
    LOADER_FAIL(l, GNL_ERROR_ARGUMENT,                                                                                 \
                "the adapter%s does not fit this model: " format "; use it with the model that it was trained on",     \
                (l)->adapter->for_base, __VA_ARGS__)

static const char *string_at(const checkpoint *source, const char *key) {
    const meta_value *value = checkpoint_meta(source, key);
    return value && value->kind == META_STRING ? value->string.data : "";
}

// Present, and not false or empty.
static bool is_set(const checkpoint *source, const char *key) {
    const meta_value *value = checkpoint_meta(source, key);
    return value && (value->kind != META_BOOL || value->integer) && (value->kind != META_ARRAY || value->count);
}

bool nn_adapter_is_gguf(const nn_loader *l) {
    return checkpoint_kind_of(l->adapter->source) == CHECKPOINT_GGUF;
}

static void refuse_variant(nn_loader *l, const char *key) {
    LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                "the adapter uses %.40s, which is not supported; use a plain LoRA adapter, or merge this one into its "
                "model with peft",
                key);
}

static void check_gguf(nn_loader *l, const checkpoint *source) {
    const char *architecture = string_at(source, "general.architecture");
    if (strcmp(string_at(source, "adapter.type"), "lora") != 0)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the GGUF file is no LoRA adapter; give one, as llama.cpp's converter writes it");
    if (strcmp(architecture, l->architecture) != 0)
        FAIL_OTHER_BASE(l, "it is for the architecture %.60s, and the model's is %s", architecture, l->architecture);
    if (is_set(source, "adapter.alora.invocation_tokens"))
        refuse_variant(l, "adapter.alora.invocation_tokens");
}

static void check_peft(nn_loader *l, const checkpoint *source) {
    static const char *const variants[] = {"use_dora",          "use_qalora",        "lora_bias",
                                           "layer_replication", "target_parameters", "alora_invocation_tokens"};
    // Other starts are taken out of the model's weights, and peft keeps adding more.
    static const char *const plain_starts[] = {"", "gaussian", "eva", "orthogonal", "mica", "nora"};
    const char *type = string_at(source, "peft_type"), *start = string_at(source, "init_lora_weights");
    if (strcmp(type, "LORA") != 0)
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the adapter's peft_type is \"%.40s\", which is not supported; use a LORA adapter", type);
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (is_set(source, variants[i]))
            refuse_variant(l, variants[i]);
    bool plain = false;
    for (size_t i = 0; i < COUNT_OF(plain_starts); i++)
        plain |= name_matches(start, plain_starts[i]);
    if (!plain)
        refuse_variant(l, start);
}

void nn_adapter_begin(nn_loader *l) {
    const checkpoint *source = checkpoint_adapter(l->source);
    bool *used = source ? nn_allocate(l, checkpoint_tensor_count(source) + 1, sizeof *used) : NULL;
    if (!used || !(l->adapter = nn_allocate(l, 1, sizeof *l->adapter)))
        return;
    *l->adapter = (nn_adapter){.source = source, .used = used};
    bool gguf = nn_adapter_is_gguf(l);
    const char *base = string_at(source, gguf ? "general.base_model.0.name" : "base_model_name_or_path");
    if (*base)
        snprintf(l->adapter->for_base, sizeof l->adapter->for_base, " for %.120s", base);
    (gguf ? check_gguf : check_peft)(l, source);
    if (!checkpoint_tensor_count(source))
        LOADER_FAIL(l, GNL_ERROR_FORMAT, "the adapter holds no weights; download or save it again");
}

static const checkpoint_tensor *find_tensor(const nn_loader *l, const char *start, const char *pattern,
                                            const char *end) {
    char name[NAME_BYTES];
    const char *mark = strchr(pattern, '#');
    if (mark)
        snprintf(name, sizeof name, "%s%.*s%u%s%s", start, (int)(mark - pattern), pattern, l->layer, mark + 1, end);
    else
        snprintf(name, sizeof name, "%s%s%s", start, pattern, end);
    const checkpoint_tensor *tensor = checkpoint_find(l->adapter->source, name);
    if (tensor)
        l->adapter->used[tensor - checkpoint_tensor_at(l->adapter->source, 0)] = true;
    return tensor;
}

// Names follow the class that the model had in training, which need not be the one that it was saved from.
static adapter_pair find_in_peft(const nn_loader *l, const char *pattern) {
    static const char *const bodies[] = {"model.",
                                         "model.language_model.",
                                         "language_model.model.",
                                         "model.text_model.",
                                         "transformer.",
                                         "bert.",
                                         "roberta.",
                                         "mpnet.",
                                         ""};
    adapter_pair pair = {0};
    pattern += strncmp(pattern, "model.", strlen("model.")) == 0 ? strlen("model.") : 0;
    for (size_t i = 0; i < 2 * COUNT_OF(bodies) && !pair.down && !pair.up; i++) {
        char start[48];
        snprintf(start, sizeof start, "%s%s", i % 2 ? "" : "base_model.model.", bodies[i / 2]);
        pair.down = find_tensor(l, start, pattern, ".lora_A.weight");
        pair.up = find_tensor(l, start, pattern, ".lora_B.weight");
    }
    return pair;
}

// Whether peft would have given the module an adapter in every layer of this model.
static bool is_target(const checkpoint *source, const char *pattern) {
    const meta_value *targets = checkpoint_meta(source, "target_modules");
    if (!targets || targets->kind != META_ARRAY || !strchr(pattern, '#') || is_set(source, "layers_to_transform") ||
        is_set(source, "exclude_modules"))
        return false;
    for (size_t i = 0; i < targets->count; i++) {
        meta_value target = meta_item(targets, i);
        if (target.kind == META_STRING && span_is(target.string, strrchr(pattern, '.') + 1))
            return true;
    }
    return false;
}

static void check_pair(nn_loader *l, adapter_pair pair, uint32_t columns, uint32_t rows) {
    const checkpoint_tensor *down = pair.down, *up = pair.up;
    if (!down || !up || down->shape[1] != up->shape[0] || !down->shape[1] || down->shape[2] != 1 ||
        down->shape[3] != 1 || up->shape[2] != 1 || up->shape[3] != 1)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the adapter's tensor %s has no partner of the same rank; download or save the adapter again",
                    (down ? down : up)->name);
    else if (down->shape[0] != columns || up->shape[1] != rows)
        FAIL_OTHER_BASE(l, "%s is for a matrix of %" PRIu64 " x %" PRIu64 ", and the model's is %u x %u", down->name,
                        up->shape[1], down->shape[0], rows, columns);
    else if (down->shape[1] > ADAPTER_MAX_RANK)
        LOADER_FAIL(l, GNL_ERROR_LIMIT,
                    "the adapter has a rank of %" PRIu64 ", and the limit is %d; merge it into its model with peft",
                    down->shape[1], ADAPTER_MAX_RANK);
    else if (!quant_find(down->type) || !quant_find(up->type))
        LOADER_FAIL(l, GNL_ERROR_UNSUPPORTED,
                    "the adapter's tensors are stored as %s, which is not supported; save it as F32, F16 or BF16",
                    quant_find(down->type) ? up->type : down->type);
}

adapter_pair nn_adapter_find(nn_loader *l, nn_name name, uint32_t columns, uint32_t rows) {
    adapter_pair pair = {0};
    const char *pattern = nn_adapter_is_gguf(l) ? name.gguf : name.hugging_face;
    if (!pattern)
        return pair;
    if (nn_adapter_is_gguf(l))
        pair = (adapter_pair){find_tensor(l, "", pattern, ".weight.lora_a"),
                              find_tensor(l, "", pattern, ".weight.lora_b"), 0};
    else
        pair = find_in_peft(l, pattern);
    if (pair.down || pair.up)
        check_pair(l, pair, columns, rows);
    else if (is_target(l->adapter->source, pattern))
        FAIL_OTHER_BASE(l, "it has nothing for %s in layer %u", strrchr(pattern, '.') + 1, l->layer);
    if (nn_failed(l) || !pair.down)
        return (adapter_pair){0};
    pair.rank = (uint32_t)pair.down->shape[1];
    return pair;
}

// ---- Scales ----

static bool is_up(const nn_upload *upload) {
    return upload->adapter == UPLOAD_ADAPTER_UP;
}

static void set_scale(nn_loader *l, nn_upload *up, const meta_value *alpha) {
    const checkpoint *source = l->adapter->source;
    if (alpha && !((alpha->kind == META_INTEGER || alpha->kind == META_REAL) && fabs(alpha->real) < 1e9))
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the adapter's alpha is not a number below 10^9; correct it, or download the adapter again");
    double rank = up->columns;
    bool stabilized = is_set(source, "use_rslora") || is_set(source, "adapter.lora.use_rslora");
    if (nn_failed(l) || (nn_adapter_is_gguf(l) && (!alpha || alpha->real == 0)))
        up->scale = 1;
    else
        up->scale = (float)((alpha ? alpha->real : 8) / (stabilized ? sqrt(rank) : rank));
}

static span module_of(const char *tensor) {
    static const char wrapper[] = "base_model.model.";
    tensor += strncmp(tensor, wrapper, sizeof wrapper - 1) == 0 ? sizeof wrapper - 1 : 0;
    return (span){tensor, (size_t)(strstr(tensor, ".lora_") - tensor)};
}

// A key of alpha_pattern is a regular expression for the end of a module's name.
static void apply_alpha_pattern(nn_loader *l, const char *key, const meta_value *alpha) {
    text source = {0};
    text_printf(&source, "^(?:.*\\.)?(?:%s)$", key);
    pcre2_code *pattern = pattern_compile((span){text_string(&source), source.length}, false, NULL);
    pattern_search search = {0};
    bool fine = pattern && !source.failed;
    for (nn_upload *upload = l->uploads; fine && upload < l->uploads + l->upload_count; upload++) {
        fine = !is_up(upload) || pattern_find(pattern, module_of(upload->source->name), 0, &search, NULL);
        if (fine && is_up(upload) && search.found)
            set_scale(l, upload, alpha);
    }
    if (!fine)
        LOADER_FAIL(l, GNL_ERROR_FORMAT,
                    "the adapter's alpha_pattern has \"%.80s\", which is no plain regular expression; correct it", key);
    pattern_search_free(&search);
    pcre2_code_free(pattern);
    text_free(&source);
}

static void set_scales(nn_loader *l) {
    static const char prefix[] = "alpha_pattern.";
    const checkpoint *source = l->adapter->source;
    const meta_value *alpha = checkpoint_meta(source, nn_adapter_is_gguf(l) ? "adapter.lora.alpha" : "lora_alpha");
    for (nn_upload *upload = l->uploads; upload < l->uploads + l->upload_count; upload++)
        if (is_up(upload))
            set_scale(l, upload, alpha);
    // Backwards, so that the first that matches holds.
    for (size_t i = checkpoint_meta_count(source), patterns = 0; i-- > 0 && !nn_failed(l);) {
        const char *key = NULL;
        const meta_value *value = checkpoint_meta_at(source, i, &key);
        if (strncmp(key, prefix, sizeof prefix - 1) != 0)
            continue;
        if (++patterns > MAX_ALPHA_PATTERNS)
            LOADER_FAIL(l, GNL_ERROR_LIMIT, "the adapter's alpha_pattern has more than the limit of %d entries",
                        MAX_ALPHA_PATTERNS);
        apply_alpha_pattern(l, key + sizeof prefix - 1, value);
    }
}

// ---- What is left over ----

static bool has_part(const char *name, const char *const *parts, size_t count) {
    for (size_t i = 0; i < count && parts[i]; i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

const char *nn_adapter_finish(nn_loader *l, const char *const *ignored, size_t ignored_count) {
    static const char *const pairs[] = {".lora_A.", ".lora_B.", ".lora_a", ".lora_b"};
    static const char *const unadapted[] = {"lm_head.", "token_embd.", "experts.", "_exps."};
    const char *let_through = NULL;
    if (!l->adapter || nn_failed(l))
        return NULL;
    set_scales(l);
    for (size_t i = 0; i < checkpoint_tensor_count(l->adapter->source) && !nn_failed(l); i++) {
        const char *name = checkpoint_tensor_at(l->adapter->source, i)->name;
        if (l->adapter->used[i])
            continue;
        if (has_part(name, ignored, ignored_count))
            let_through = name;
        else if (has_part(name, pairs, COUNT_OF(pairs)) && !has_part(name, unadapted, COUNT_OF(unadapted)) &&
                 strncmp(name, "output.", strlen("output.")) != 0)
            FAIL_OTHER_BASE(l, "the model has no layer for %.160s", name);
        else
            LOADER_FAIL(
                l, GNL_ERROR_UNSUPPORTED,
                "the adapter has a tensor %.160s, and only the linear layers of a model's blocks can be adapted; "
                "merge it into its model with peft",
                name);
    }
    return let_through;
}
