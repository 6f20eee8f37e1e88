// The parts of a tokenizer, shared by its loaders and its encoder.
#pragma once

#include "tokenizer/added_tokens.h"
#include "tokenizer/steps.h"
#include "tokenizer/tokenizer.h"

typedef enum token_role { ROLE_BOS, ROLE_EOS, ROLE_UNKNOWN, ROLE_PAD, ROLE_COUNT } token_role;

// Tokens that the model wants on one side of every text.
typedef struct token_frame {
    int32_t ids[8];
    size_t count;
} token_frame;

struct gnl_tokenizer {
    vocabulary words;
    step_list steps;
    pair_map added, added_normalized; // tries
    int32_t roles[ROLE_COUNT];        // -1 when absent
    token_frame before, after;
    token_frame between; // the two texts of a pair
    bool second_type;    // the model is told which tokens are of the second
    span chat_template, tool_template;
    bool from_ollama;
    bool space_prefix; // a space is put before each text
};

// "bos_token" and so on.
const char *token_role_name(token_role role);
// Copies `bytes` into the tokenizer's memory.
bool tokenizer_keep(gnl_tokenizer *tokenizer, span bytes, span *kept, gnl_error *error);
// Marks the ids in a number or a list of numbers, which may be NULL, as ending a reply.
void tokenizer_mark_ends(gnl_tokenizer *tokenizer, const meta_value *ids);

bool tokenizer_read_gguf(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error);
bool tokenizer_read_folder(gnl_tokenizer *tokenizer, const checkpoint *source, gnl_error *error);
