#include "base/numbers.h"
#include "tokenizer/internal.h"
#include "tokenizer/markers.h"

#include <stdlib.h>

const char *token_role_name(token_role role) {
    static const char *const names[ROLE_COUNT] = {"bos_token", "eos_token", "unk_token", "pad_token"};
    return names[role];
}

bool tokenizer_keep(gnl_tokenizer *tokenizer, span bytes, span *kept, gnl_error *error) {
    *kept = (span){arena_string(&tokenizer->words.memory, bytes.data, bytes.length), bytes.length};
    return kept->data || FAIL_MEMORY(error);
}

void tokenizer_mark_ends(gnl_tokenizer *tokenizer, const meta_value *ids) {
    if (!ids)
        return;
    bool list = ids->kind == META_ARRAY;
    for (size_t i = 0; i < (list ? ids->count : 1); i++) {
        meta_value id = list ? meta_item(ids, i) : *ids;
        if (id.kind == META_INTEGER && id.integer >= 0 && id.integer < tokenizer->words.count)
            tokenizer->words.tokens[id.integer].ends_reply = true;
    }
}

int32_t tokenizer_find(const gnl_tokenizer *tokenizer, const char *spelling) {
    return vocabulary_find(&tokenizer->words, span_of(spelling));
}

static bool has_token(const gnl_tokenizer *tokenizer, const char *spelling) {
    return tokenizer_find(tokenizer, spelling) >= 0;
}

// Files often name only the end of text, and leave out the token that ends a turn. GGUF converters also mistype it.
static void find_turn_ends(gnl_tokenizer *tokenizer, bool retype) {
    static const char *const spellings[] = {
        "<|eot_id|>",
        "<|eom_id|>",
        "<|eot|>",
        "<|im_end|>",
        "<|end|>",
        "<|return|>",
        "<|call|>",
        "<|calls|>",
        "<|flush|>",
        "<|endoftext|>",
        "<|end_of_text|>",
        "<end_of_turn>",
        "<end_of_utterance>",
        "<turn|>",
        "<|tool_response>",
        "<｜end▁of▁sentence｜>",
        "<|fim_pad|>",
        "<|repo_name|>",
        "<|file_sep|>",
        "</s>",
        "<eos>",
        "<EOT>",
        "▁<EOT>",
        "[EOT]",
        "[EOS]",
    };
    // In the Harmony format <|end|> closes one message of several in a reply.
    bool harmony = has_token(tokenizer, "<|return|>") || has_token(tokenizer, "<|flush|>");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        int32_t id = vocabulary_find(&tokenizer->words, span_of(spellings[i]));
        if (id < 0 || (harmony && strcmp(spellings[i], "<|end|>") == 0))
            continue;
        token_entry *token = &tokenizer->words.tokens[id];
        // Short spellings can be ordinary text: </s> is an HTML tag to Qwen and Gemma. SentencePiece's own has id 2.
        if (token->kind != TOKEN_CONTROL && !strpbrk(spellings[i], "|_") && token->spelling.length < 12 && id != 2)
            continue;
        token->ends_reply = true;
        if (retype || token->kind == TOKEN_NORMAL)
            token->kind = TOKEN_CONTROL;
    }
}

static bool insert_normalized(gnl_tokenizer *tokenizer, int32_t id, gnl_error *error) {
    span spelling = tokenizer->words.tokens[id].spelling;
    size_t original_length = spelling.length;
    text buffers[2] = {{0}};
    bool ok = true;
    for (size_t i = 0; ok && i < tokenizer->steps.normalizer_count; i++) {
        text *out = &buffers[i % 2];
        ok = step_rewrite(&tokenizer->steps.items[i], spelling, true, original_length, out, error);
        spelling = (span){text_string(out), out->length};
    }
    ok = ok && added_tokens_insert(&tokenizer->added_normalized, spelling, id, error);
    text_free(&buffers[0]);
    text_free(&buffers[1]);
    return ok;
}

static bool index_added_tokens(gnl_tokenizer *tokenizer, gnl_error *error) {
    for (int32_t id = 0; id < (int32_t)tokenizer->words.count; id++) {
        token_entry *token = &tokenizer->words.tokens[id];
        if (token->kind != TOKEN_ADDED && token->kind != TOKEN_CONTROL)
            continue;
        token->marker = token_is_marker(tokenizer, id);
        if (!added_tokens_insert(&tokenizer->added, token->spelling, id, error) ||
            (token->normalized && !insert_normalized(tokenizer, id, error)))
            return false;
    }
    return true;
}

static bool build(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error) {
    bool gguf = checkpoint_kind_of(source) == CHECKPOINT_GGUF;
    if (!(gguf ? tokenizer_read_gguf : tokenizer_read_folder)(tokenizer, source, error))
        return false;
    if (tokenizer->roles[ROLE_EOS] >= 0)
        tokenizer->words.tokens[tokenizer->roles[ROLE_EOS]].ends_reply = true;
    find_turn_ends(tokenizer, gguf);
    tokenizer->from_ollama = checkpoint_is_from_ollama(source);
    // Templates write these by their spellings, so they cannot be ordinary tokens.
    for (token_role role = ROLE_BOS; role <= ROLE_EOS; role++) {
        if (tokenizer->roles[role] < 0)
            continue;
        token_entry *token = &tokenizer->words.tokens[tokenizer->roles[role]];
        if (token->kind != TOKEN_ADDED && spelling_has_signs(token->spelling))
            token->kind = TOKEN_CONTROL;
    }
    return index_added_tokens(tokenizer, error);
}

gnl_tokenizer *tokenizer_create(const checkpoint *source, gnl_error *error) {
    gnl_tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    if (tokenizer ? build(tokenizer, source, error) : FAIL_MEMORY(error))
        return tokenizer;
    gnl_tokenizer_free(tokenizer);
    return NULL;
}

void gnl_tokenizer_free(gnl_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    pair_map_free(&tokenizer->added);
    pair_map_free(&tokenizer->added_normalized);
    steps_free(&tokenizer->steps);
    vocabulary_free(&tokenizer->words);
    free(tokenizer);
}

static const token_entry *entry_of(const gnl_tokenizer *tokenizer, int32_t token) {
    return tokenizer && token >= 0 && (uint32_t)token < tokenizer->words.count ? &tokenizer->words.tokens[token] : NULL;
}

const char *gnl_token_bytes(const gnl_tokenizer *tokenizer, int32_t token, size_t *length) {
    const token_entry *entry = entry_of(tokenizer, token);
    span bytes = entry && entry->kind != TOKEN_CONTROL && entry->kind != TOKEN_UNUSED ? entry->bytes : span_of("");
    if (length)
        *length = bytes.length;
    return bytes.data;
}

span tokenizer_spelling(const gnl_tokenizer *tokenizer, int32_t token) {
    const token_entry *entry = entry_of(tokenizer, token);
    return entry && entry->spelling.data ? entry->spelling : span_of("");
}

bool tokenizer_is_marker(const gnl_tokenizer *tokenizer, int32_t token) {
    const token_entry *entry = entry_of(tokenizer, token);
    return entry && (entry->kind == TOKEN_CONTROL || entry->marker);
}

gnl_tokenizer_info gnl_tokenizer_describe(const gnl_tokenizer *tokenizer) {
    return (gnl_tokenizer_info){.vocabulary = tokenizer->words.count,
                                .bos = tokenizer->roles[ROLE_BOS],
                                .has_chat_template = tokenizer->chat_template.length > 0};
}

uint32_t tokenizer_size(const gnl_tokenizer *tokenizer) {
    return tokenizer->words.count;
}

size_t tokenizer_closing_count(const gnl_tokenizer *tokenizer) {
    return tokenizer->after.count;
}

int32_t tokenizer_bos(const gnl_tokenizer *tokenizer) {
    return tokenizer->roles[ROLE_BOS];
}

bool tokenizer_ends_reply(const gnl_tokenizer *tokenizer, int32_t token) {
    const token_entry *entry = entry_of(tokenizer, token);
    return entry && entry->ends_reply;
}

bool tokenizer_spaces_after(const gnl_tokenizer *tokenizer, int32_t token) {
    const token_entry *entry = entry_of(tokenizer, token);
    return tokenizer->space_prefix && (!entry || entry->kind == TOKEN_CONTROL || entry->marker);
}

span tokenizer_role_spelling(const gnl_tokenizer *tokenizer, const char *role) {
    for (token_role i = 0; i < ROLE_COUNT; i++)
        if (strcmp(role, token_role_name(i)) == 0 && tokenizer->roles[i] >= 0)
            return tokenizer->words.tokens[tokenizer->roles[i]].spelling;
    return (span){0};
}

span tokenizer_chat_template(const gnl_tokenizer *tokenizer, bool with_tools) {
    return with_tools && tokenizer->tool_template.data ? tokenizer->tool_template : tokenizer->chat_template;
}

bool tokenizer_is_from_ollama(const gnl_tokenizer *tokenizer) {
    return tokenizer->from_ollama;
}
