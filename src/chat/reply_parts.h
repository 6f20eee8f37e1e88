// A reply's tokens as two texts: its reasoning, and its answer. Stop strings apply to the answer alone.
#pragma once

#include "chat/reasoning.h"
#include "gunnel.h"
#include "tokenizer/reply_text.h"

// Zero is empty.
typedef struct reply_parts {
    reasoning_reader reader;
    reply_text *reasoning, *answer;
} reply_parts;

// Replaces `parts` with those of the reply to `request`, unless it fails.
bool reply_parts_begin(reply_parts *parts, const gnl_tokenizer *tokenizer, const gnl_request *request,
                       gnl_error *error);
void reply_parts_free(reply_parts *parts);

// Takes a piece that has its token and finish, and gives it its texts. A stop string finishes it.
bool reply_parts_add(reply_parts *parts, gnl_piece *piece, gnl_error *error);
