// A reply as a row of blocks: reasoning, text and calls, in the order of their writing. It is the form that the
// protocols other than OpenAI's chat share, and their codecs only spell it.
#pragma once

#include "protocols/protocol.h"

typedef enum block_kind { BLOCK_REASONING, BLOCK_TEXT, BLOCK_CALL } block_kind;

typedef struct block {
    block_kind kind;
    uint32_t index;
    text said;              // of a call, its arguments
    size_t told;            // bytes of it
    json_t *name, *call_id; // of a call
    json_t *logprobs;       // a list, if they were asked for, and in a stream, are few
    bool is_cut;            // the reply ran out of tokens in it
} block;

// More of a block.
typedef struct block_delta {
    span bytes;
    json_t *logprobs; // of the tokens since the last; NULL unless they were asked for
} block_delta;

typedef struct block_reply block_reply;

// These append a stream's chunks, and fail only when memory runs out. `begin` may be NULL.
typedef struct block_writer {
    bool (*begin)(block_reply *reply, const block *one, json_t *chunks);
    bool (*grow)(block_reply *reply, const block *one, block_delta delta, json_t *chunks);
    bool (*end)(block_reply *reply, const block *one, json_t *chunks);
    bool (*finish)(block_reply *reply, json_t *chunks);
} block_writer;

// A codec's own struct begins with this, and its `read` sets `writer`.
struct block_reply {
    protocol_request base;
    const block_writer *writer;
    bool hides_reasoning;

    block *blocks;
    size_t count, capacity;
    json_t *logprobs; // those not yet in a block, as OpenAI's chat has them
    size_t reasoning_tokens;
    gnl_finish finish;
    json_t *stop; // the stop string that ended it, or NULL
};

// For a codec's `hear` and `whole_bytes`, and the end of its `clear`.
bool blocks_hear(protocol_request *request, const gnl_event *event, json_t *chunks);
size_t blocks_whole_bytes(const protocol_request *request);
void blocks_clear(protocol_request *request);

// These give NULL when memory ran out.
json_t *json_of_span(span bytes);
json_t *block_string(const block *one);
// A call's arguments as an object. Also NULL if the call was cut short.
json_t *block_arguments(const block *one);
// A list of what `spell` gives for each block.
json_t *blocks_list(const block_reply *reply, json_t *(*spell)(const block_reply *reply, const block *one));
