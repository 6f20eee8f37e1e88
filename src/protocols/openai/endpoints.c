#include "protocols/openai/errors.h"
#include "protocols/openai/openai.h"
#include "protocols/openai/transcriptions.h"
#include "protocols/registry.h"

static const endpoint endpoints[] = {
    {"/v1/chat/completions", &openai_protocol, &openai_chat, .needs = NEEDS_TEXT},
    {"/v1/completions", &openai_protocol, &openai_completions, .needs = NEEDS_TEXT},
    {"/v1/embeddings", &openai_protocol, &openai_embeddings, .needs = NEEDS_EMBEDDINGS},
    {"/v1/audio/transcriptions", &openai_protocol, &openai_transcriptions, .needs = NEEDS_SPEECH},
    {"/v1/audio/translations", &openai_protocol, &openai_translations, .needs = NEEDS_SPEECH},
    {"/tokenize", &openai_protocol, &openai_tokenize, .needs = NEEDS_TOKENIZER},
    {0},
};

const protocol openai_protocol = {
    .endpoints = endpoints, .framing = FRAMING_EVENTS, .stream_end = "data: [DONE]\n\n", .error_body = api_error_json};
