// What the rest of the library needs from a tokenizer, beyond gunnel/text.h.
#pragma once

#include "formats/checkpoint.h"
#include "gunnel/text.h"
#include "tokenizer/budget.h"

// Copies what it needs, so the checkpoint may be freed.
gnl_tokenizer *tokenizer_create(const checkpoint *source, gnl_error *error);

uint32_t tokenizer_size(const gnl_tokenizer *tokenizer);
// The tokens that gnl_tokenize puts after every text.
size_t tokenizer_closing_count(const gnl_tokenizer *tokenizer);
// The token with this spelling, or -1.
int32_t tokenizer_find(const gnl_tokenizer *tokenizer, const char *spelling);
// How the vocabulary spells a token, control tokens too. Empty for an unknown id.
span tokenizer_spelling(const gnl_tokenizer *tokenizer, int32_t token);
// True for control tokens, and for added tokens that give a reply its structure, as <tool_call> does.
bool tokenizer_is_marker(const gnl_tokenizer *tokenizer, int32_t token);
// -1 when there is none.
int32_t tokenizer_bos(const gnl_tokenizer *tokenizer);
// True for every token that ends a reply: end of text, end of turn.
bool tokenizer_ends_reply(const gnl_tokenizer *tokenizer, int32_t token);
// True if a space right after `token` (-1: at the very start) is SentencePiece's prefix and no part of the text.
bool tokenizer_spaces_after(const gnl_tokenizer *tokenizer, int32_t token);

// The spelling of a role's token as templates name it ("bos_token", "eos_token", "unk_token", "pad_token").
// `data` is NULL when the model has none.
span tokenizer_role_spelling(const gnl_tokenizer *tokenizer, const char *role);
// The model's Jinja source, its "tool_use" one if asked for and present. `data` is NULL when it has none.
span tokenizer_chat_template(const gnl_tokenizer *tokenizer, bool with_tools);
// Ollama keeps a model's template outside its file, and not in Jinja.
bool tokenizer_is_from_ollama(const gnl_tokenizer *tokenizer);

// gnl_tokenize, within a budget.
bool tokenizer_encode(const gnl_tokenizer *tokenizer, span input, unsigned flags, token_budget budget,
                      gnl_tokens *tokens, gnl_error *error);
// Tokenizes a rendered prompt. `untrusted` has one flag per byte; a spelling that touches a flagged byte never
// becomes a control token, or a marker such as <tool_call>. Adds a BOS only if the model wants one and the prompt does
// not begin with it.
bool tokenizer_encode_prompt(const gnl_tokenizer *tokenizer, span prompt, const uint8_t *untrusted, token_budget budget,
                             gnl_tokens *tokens, gnl_error *error);
