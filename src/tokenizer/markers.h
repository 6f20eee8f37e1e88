// Files do not say which added tokens give a prompt its structure, as <tool_call> and <think> do, and which only extend
// the vocabulary, as <table> and C++ do. This tells them apart.
#pragma once

#include "tokenizer/internal.h"

// Two or more characters, with punctuation or a symbol among them.
bool spelling_has_signs(span spelling);
// For an added token, once the tokenizer has its roles and templates.
bool token_is_marker(const gnl_tokenizer *tokenizer, int32_t id);
