// Holds one reply to a grammar, token by token.
#pragma once

#include "grammar/grammar.h"

// A model's tokens, arranged for masks. Read-only, so all the model's replies share one.
typedef struct token_index token_index;

// `vocabulary` is the model's, which may be larger than the tokenizer's. `tokenizer` must outlive the index.
token_index *token_index_create(const gnl_tokenizer *tokenizer, uint32_t vocabulary, gnl_error *error);
void token_index_free(token_index *index);

typedef struct matcher matcher;

// The finished grammar and the index must outlive it. `previous` is what reply_text_create gets, and decides likewise
// whether a first space is dropped.
matcher *matcher_create(const grammar *g, const token_index *index, int32_t previous, gnl_error *error);
void matcher_free(matcher *m);

// The tokens that may come next, as sequence_allow takes them; valid until the next call on `m`. Each of them can be
// followed to a complete reply. Tokens that end a reply are allowed when it is complete, and where a rule names them.
// NULL on failure.
const uint32_t *matcher_mask(matcher *m, gnl_error *error);
// Fails with GNL_ERROR_ARGUMENT, and stays where it was, if the grammar does not allow `token` here.
bool matcher_accept(matcher *m, int32_t token, gnl_error *error);
// The same for ordinary bytes, such as the rest of a token. If over 255 of them fail, some may have been taken.
bool matcher_accept_bytes(matcher *m, span bytes, gnl_error *error);

// The reply may end here.
bool matcher_is_complete(const matcher *m);
// False when nothing is left but to end the reply.
bool matcher_can_continue(const matcher *m);
