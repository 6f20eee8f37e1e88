// Reads a reply's tokens as reasoning, an answer and tool calls, and tells which tokens its rules allow next.
#pragma once

#include "chat/reasoning.h"
#include "engine/calls/call_reader.h"
#include "engine/reply_rules.h"
#include "tokenizer/reply_text.h"

typedef enum reply_stage {
    STAGE_TEXT,   // reasoning or the answer
    STAGE_HEADER, // of a Harmony message
    STAGE_CALLS,  // until the reply ends
} reply_stage;

// Zero is empty.
typedef struct reply_reader {
    // What the reply has said. These only grow.
    text content, reasoning;
    text stop; // the stop string that ended it, if one did
    call_reader calls;
    gnl_finish finish;
    bool met_end; // the last token was one that ends replies

    const reply_rules *rules;
    const gnl_tokenizer *tokenizer;
    const token_index *index;
    reasoning_reader thought;
    reply_text *reasoning_text, *answer_text; // stop strings apply to the answer alone
    reply_stage stage;
    bool ignore_end;
    bool within_value;                     // the prompt has begun the JSON value
    bool may_reason;                       // the next token may open the reasoning
    int32_t marker;                        // the token that begins calls, or -1
    matcher *value_matcher, *call_matcher; // each is NULL once the reply has departed from it
    text held;                             // the end of the answer, which may turn out to lead to a call
    // Calls within reasoning are calls only if the reply ends with them. Until that shows, their tokens are held.
    matcher *doubtful_matcher;
    int32_t *doubtful;
    size_t doubtful_count, doubtful_capacity;
    uint32_t *mask;
    bool mask_is_free; // it is the one for free text, which never changes
} reply_reader;

// Whether the answer must be JSON or calls.
static inline bool reply_is_bound(const reply_reader *reader) {
    return reader->rules->json || reader->rules->tools.required;
}

static inline bool reply_in_answer(const reply_reader *reader) {
    return reader->stage == STAGE_TEXT && reader->thought.part == PART_ANSWER;
}

static inline bool reply_may_end_in_calls(const reply_reader *reader) {
    return reader->doubtful_matcher && matcher_is_complete(reader->doubtful_matcher);
}

// Of `asked` it reads the stop strings, `ignore_end` and `raw_text`. Only rules that constrain need `index`.
// Free the reader even if this fails.
bool reply_reader_begin(reply_reader *reader, const reply_rules *rules, const gnl_tokenizer *tokenizer,
                        const token_index *index, const gnl_reply_desc *asked, gnl_tokens prompt, gnl_error *error);
// `last` tells that no token can follow. It fails on one that the mask does not allow.
bool reply_reader_add(reply_reader *reader, int32_t token, bool last, gnl_error *error);
// Says what it was holding back, as no token follows.
bool reply_reader_flush(reply_reader *reader, gnl_error *error);
// For sequence_allow, in a model of so many tokens. Valid until the next call.
bool reply_reader_mask(reply_reader *reader, uint32_t vocabulary, const uint32_t **mask, gnl_error *error);

// Frees all but what the reply has said, so that the tokenizer, the index and the rules' grammars may go.
void reply_reader_release(reply_reader *reader);
void reply_reader_free(reply_reader *reader);
