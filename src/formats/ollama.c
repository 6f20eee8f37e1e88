#include "formats/ollama.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "formats/reader.h"

#include <stdio.h>

// These work before the checkpoint is complete. A key that starts with a dot follows the architecture's name.

static span string_at(const checkpoint *source, const char *key);

static meta_entry *find_key(const checkpoint *source, const char *key) {
    span prefix = *key == '.' ? string_at(source, "general.architecture") : span_of("");
    char whole[160];
    snprintf(whole, sizeof whole, "%.*s%s", (int)MIN(prefix.length, 80), prefix.data, key);
    for (size_t i = 0; i < source->meta_count; i++)
        if (strcmp(source->meta[i].key, whole) == 0)
            return &source->meta[i];
    return NULL;
}

static span string_at(const checkpoint *source, const char *key) {
    const meta_entry *entry = find_key(source, key);
    return entry && entry->value.kind == META_STRING ? entry->value.string : span_of("");
}

static double number_at(const checkpoint *source, const char *key) {
    const meta_entry *entry = find_key(source, key);
    return entry ? entry->value.real : 0;
}

static bool architecture_is(const checkpoint *source, const char *name) {
    return span_is(string_at(source, "general.architecture"), name);
}

// llama.cpp keeps these encoders in a file of their own.
static bool is_encoder(const char *tensor) {
    return name_starts_with(tensor, "v.") || name_starts_with(tensor, "mm.") || name_starts_with(tensor, "a.");
}

// RoPE's settings that gunnel knows only by llama.cpp's names.
static const char *unread_key(const checkpoint *source) {
    static const char *const keys[] = {".rope.scaling_beta",      ".rope.scaling.beta_fast",
                                       ".rope.scaling.beta_slow", ".rope.scaling.mscale_all_dim",
                                       ".rope.global.freq_base",  ".rope.local.freq_base"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (find_key(source, keys[i]))
            return find_key(source, keys[i])->key;
    return NULL;
}

static bool has_own_tensors(const checkpoint *source) {
    bool lfm2 = architecture_is(source, "lfm2");
    for (size_t i = 0; i < source->tensor_count; i++) {
        const char *name = source->tensors[i].name;
        if (is_encoder(name) || name_starts_with(name, "mtp.") || name_ends_with(name, ".ssm_dt") ||
            (lfm2 && strcmp(name, "output_norm.weight") == 0))
            return !architecture_is(source, "clip");
    }
    return false;
}

static bool is_ollamas(const checkpoint *source) {
    static const char *const own_keys[] = {"general.parameter_count",
                                           "tokenizer.ggml.add_padding_token",
                                           "tokenizer.ggml.add_unknown_token",
                                           ".mm.tokens_per_image",
                                           ".ssm.v_head_reordered",
                                           ".rope.mrope_interleaved"};
    if (source->kind != CHECKPOINT_GGUF || source->from_ollama)
        return source->from_ollama;
    for (size_t i = 0; i < COUNT_OF(own_keys); i++)
        if (find_key(source, own_keys[i]))
            return true;
    const meta_entry *key_heads = find_key(source, ".attention.head_count_kv");
    bool qwen35 = architecture_is(source, "qwen35") || architecture_is(source, "qwen35moe");
    return architecture_is(source, "gptoss") || (qwen35 && key_heads && key_heads->value.kind == META_ARRAY) ||
           (architecture_is(source, "gemma4") && span_is(string_at(source, "tokenizer.ggml.model"), "llama")) ||
           unread_key(source) || has_own_tensors(source);
}

// ---- Gemma 3 ----

static void drop_key(checkpoint *source, const char *key) {
    meta_entry *entry = find_key(source, key);
    if (entry)
        memmove(entry, entry + 1, (--source->meta_count - (size_t)(entry - source->meta)) * sizeof *entry);
}

static void rename_key(checkpoint *source, const char *key, const char *usual) {
    if (find_key(source, usual))
        drop_key(source, key);
    else if (find_key(source, key))
        find_key(source, key)->key = usual;
}

static bool imply(checkpoint *source, const char *key, meta_value value, gnl_error *error) {
    return find_key(source, key) || reader_add_meta(source, span_of(key), &value, error);
}

static bool translate_gemma3(checkpoint *source, gnl_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < source->tensor_count; i++)
        if (!is_encoder(source->tensors[i].name))
            source->tensors[kept++] = source->tensors[i];
    source->tensor_count = kept;
    rename_key(source, "gemma3.rope.global.freq_base", "gemma3.rope.freq_base");
    rename_key(source, "gemma3.rope.local.freq_base", "gemma3.rope.freq_base_swa");

    // Ollama's code knows the released sizes: 1B's file states a soft cap that the model lacks, and those of 4B, 12B
    // and 27B leave out their linear scaling.
    double layers = number_at(source, ".block_count");
    if (layers == 26)
        drop_key(source, "gemma3.final_logit_softcapping");
    bool scaled = !find_key(source, ".rope.scaling.type") &&
                  (layers == 34 || layers == 48 || layers == 62 || number_at(source, ".context_length") >= 131072);
    return (!scaled ||
            imply(source, "gemma3.rope.scaling.factor", (meta_value){.kind = META_REAL, .real = 8}, error)) &&
           imply(source, "tokenizer.ggml.add_space_prefix", (meta_value){.kind = META_BOOL}, error);
}

bool ollama_translate(checkpoint *source, gnl_error *error) {
    source->from_ollama = is_ollamas(source);
    return !source->from_ollama || !architecture_is(source, "gemma3") || translate_gemma3(source, error);
}

// ---- The others ----

// Where Ollama's code picks the tokenizer's rules, the file names plain ones.
static bool misnames_its_tokenizer(const checkpoint *source) {
    span model = string_at(source, "tokenizer.ggml.model");
    if (architecture_is(source, "gemma4"))
        return span_is(model, "llama");
    return span_is(model, "gpt2") && span_is(string_at(source, "tokenizer.ggml.pre"), "default");
}

bool ollama_check(const checkpoint *source, gnl_error *error) {
    if (!source->from_ollama)
        return true;
    if (architecture_is(source, "gptoss"))
        error_set(error, GNL_ERROR_UNSUPPORTED, "it has Ollama's own architecture gptoss");
    else if (unread_key(source))
        error_set(error, GNL_ERROR_UNSUPPORTED, "it has the key %.100s", unread_key(source));
    else if (misnames_its_tokenizer(source))
        error_set(error, GNL_ERROR_UNSUPPORTED, "it does not state the rules of its tokenizer");
    else
        return true;
    return ollama_explain(source, error);
}

bool ollama_explain(const checkpoint *source, gnl_error *error) {
    if (!error || (error->status != GNL_ERROR_FORMAT && error->status != GNL_ERROR_UNSUPPORTED) || !is_ollamas(source))
        return false;
    return FAIL(error, GNL_ERROR_UNSUPPORTED,
                "this is Ollama's own variant of GGUF, which gunnel cannot run (%.*s); use the same model from Hugging "
                "Face, as hf:owner/repo",
                (int)strcspn(error->message, ";"), error->message);
}
