// Tells a reply's reasoning from its answer, by the marker tokens of the model's vocabulary.
#pragma once

#include "gunnel/text.h"

typedef enum reply_part { PART_ANSWER, PART_REASONING, PART_MARKUP } reply_part;

typedef enum reasoning_style {
    REASONING_NONE,
    REASONING_BLOCK,       // <think> reasoning </think> answer
    REASONING_NAMED_BLOCK, // the same, with a name on the block's first line
    REASONING_CHANNELS,    // <|start|> role <|channel|> name <|message|> text <|end|>, for each part
} reasoning_style;

// Zero takes every token for the answer.
typedef struct reasoning_reader {
    const gnl_tokenizer *tokenizer;
    reasoning_style style;
    int32_t open, close, start; // with channels: <|channel|>, <|message|> and <|start|>
    reply_part part;            // of the next token, unless it is a marker
    bool after_marker;          // only newlines have followed it
    bool answering;
    char channel[9]; // the start of its name
} reasoning_reader;

// The length of the spelling that ends a block of reasoning, if one begins here, or 0.
size_t reasoning_end_length(const char *at);

// A reader for the reply to `prompt`, which may have opened the reasoning.
reasoning_reader reasoning_begin(const gnl_tokenizer *tokenizer, const int32_t *prompt, size_t length);
reply_part reasoning_read(reasoning_reader *reader, int32_t token);
