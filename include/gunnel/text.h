// Text in and out: tokenizers and chat templates. Nothing here needs a GPU.
#ifndef GUNNEL_TEXT_H
#define GUNNEL_TEXT_H

#include "base.h"

// A model's vocabulary and chat template.
typedef struct gnl_tokenizer gnl_tokenizer;

// Release `ids` with gnl_free.
typedef struct gnl_tokens {
    int32_t *ids;
    size_t count;
} gnl_tokens;

enum {
    GNL_TOKENIZE_NO_BOS = 1,  // leave out the tokens that the model wants around every text
    GNL_TOKENIZE_CONTROL = 2, // spellings such as <|im_end|> become control tokens; for trusted text only
};

// Reads the tokenizer alone from a GGUF file or a Hugging Face folder.
GNL_API gnl_tokenizer *gnl_tokenizer_load(const char *path, gnl_error *error);
GNL_API void gnl_tokenizer_free(gnl_tokenizer *tokenizer);

typedef struct gnl_tokenizer_info {
    uint32_t vocabulary; // its tokens; a model may have more logits, for padding
    int32_t bos;         // the token that begins a text, or -1
    bool has_chat_template;
} gnl_tokenizer_info;

GNL_API gnl_tokenizer_info gnl_tokenizer_describe(const gnl_tokenizer *tokenizer);

GNL_API bool gnl_tokenize(const gnl_tokenizer *tokenizer, const char *text, size_t length, unsigned flags,
                          gnl_tokens *tokens, gnl_error *error);

// The text that the tokens stand for, with U+FFFD for bytes that form no character. Release it with gnl_free.
GNL_API char *gnl_detokenize(const gnl_tokenizer *tokenizer, const int32_t *tokens, size_t count, size_t *length,
                             gnl_error *error);

// The bytes a token stands for, which may be part of a character. Empty for control tokens and unknown ids.
GNL_API const char *gnl_token_bytes(const gnl_tokenizer *tokenizer, int32_t token, size_t *length);

// A call of a tool, which the assistant made.
typedef struct gnl_call {
    const char *id, *name;
    const char *arguments; // a JSON object
} gnl_call;

enum { GNL_MAX_PICTURE_PIXELS = 8192 * 8192 };

// For a model that sees: docs/pictures.md.
typedef struct gnl_picture {
    const void *data; // the bytes of a JPEG, PNG or WebP file
    size_t size;
    uint32_t width, height; // if set, `data` is pixels instead: 8-bit RGB, row by row with no gaps
    bool low_detail;        // take few tokens, where the model has the choice
} gnl_picture;

// Turns a file's bytes into upright pixels. An engine does that too, but this finds a damaged file at once, and spares
// each later turn the work. Release `data` with gnl_free.
GNL_API bool gnl_picture_decode(const void *bytes, size_t size, gnl_picture *picture, gnl_error *error);

typedef struct gnl_message {
    const char *role; // "system", "user", "assistant" or "tool"
    const char *content;
    const char *reasoning; // what the assistant reasoned, for templates that keep it; may be NULL
    const gnl_call *calls; // the assistant's
    size_t call_count;
    const char *call_id;         // the call whose result a tool's message holds
    const gnl_picture *pictures; // they come before the content; only an engine takes them
    size_t picture_count;
} gnl_message;

// Whether the template should ask for reasoning. One that has no such switch ignores it.
typedef enum gnl_thinking { GNL_THINKING_DEFAULT, GNL_THINKING_ON, GNL_THINKING_OFF } gnl_thinking;

enum { GNL_MAX_REQUEST_BYTES = 32 << 20 }; // of any request's JSON

// A conversation: either `messages`, or `request_json`, the body of an OpenAI chat request (which may hold tools).
typedef struct gnl_chat_desc {
    const gnl_message *messages;
    size_t message_count;
    const char *request_json;
    const char *chat_template; // Jinja source; NULL is the model's own
    int64_t now;               // seconds since 1970 in local time, for templates that print the date; 0 asks the clock
    gnl_thinking thinking;     // what `request_json` says comes first
} gnl_chat_desc;

// The prompt that asks for the assistant's next reply, or for the rest of a last message of the assistant. Messages in
// an order that the template would refuse or drop are reshaped. Release it with gnl_free.
// A deeply nested template takes up to 512 KiB of the calling thread's stack.
GNL_API char *gnl_chat_text(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, size_t *length,
                            gnl_error *error);

// The same prompt as tokens. Only the template can write control tokens: what the messages spell stays text.
GNL_API bool gnl_chat_tokens(const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat, gnl_tokens *tokens,
                             gnl_error *error);

#endif
