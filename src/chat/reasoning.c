#include "chat/reasoning.h"

#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

static const struct {
    reasoning_style style;
    const char *open, *close;
} formats[] = {
    {REASONING_CHANNELS, "<|channel|>", "<|message|>"},          // gpt-oss
    {REASONING_NAMED_BLOCK, "<|channel>", "<channel|>"},         // Gemma 4
    {REASONING_BLOCK, "[THINK]", "[/THINK]"},                    // Mistral
    {REASONING_BLOCK, "<|START_THINKING|>", "<|END_THINKING|>"}, // Command
    {REASONING_BLOCK, "<seed:think>", "</seed:think>"},
    {REASONING_BLOCK, "<think>", "</think>"},
};

size_t reasoning_end_length(const char *at) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].style != REASONING_CHANNELS && strncmp(at, formats[i].close, strlen(formats[i].close)) == 0)
            return strlen(formats[i].close);
    return 0;
}

static reply_part enter(reasoning_reader *reader, reply_part part) {
    reader->part = part;
    reader->after_marker = true;
    memset(reader->channel, 0, sizeof reader->channel);
    return PART_MARKUP;
}

static reply_part read_text(reasoning_reader *reader, span bytes) {
    if (reader->after_marker && strspn(bytes.data, "\n") == bytes.length)
        return PART_MARKUP;
    reader->after_marker = false;
    reader->answering |= reader->part == PART_ANSWER && strspn(bytes.data, " \n") < bytes.length;
    return reader->part;
}

static reply_part read_channels(reasoning_reader *reader, int32_t token, span bytes) {
    if (token == reader->start || token == reader->open)
        return enter(reader, PART_MARKUP);
    if (token == reader->close)
        return enter(reader, strcmp(reader->channel, "analysis") == 0 ? PART_REASONING : PART_ANSWER);
    if (reader->part != PART_MARKUP)
        return read_text(reader, bytes);
    size_t known = strlen(reader->channel);
    memcpy(reader->channel + known, bytes.data, MIN(bytes.length, sizeof reader->channel - 1 - known));
    return PART_MARKUP;
}

static reply_part read_block(reasoning_reader *reader, int32_t token, span bytes) {
    // A model that writes about <think> uses the token for it, so within an answer a marker that has text is text.
    bool quoted = reader->part == PART_ANSWER && reader->answering && bytes.length;
    if (token == reader->close && !quoted)
        return enter(reader, PART_ANSWER);
    if (token == reader->open && !quoted && (reader->part == PART_ANSWER || reader->after_marker))
        return enter(reader, reader->style == REASONING_NAMED_BLOCK ? PART_MARKUP : PART_REASONING);
    if (reader->part != PART_MARKUP)
        return read_text(reader, bytes);
    return memchr(bytes.data, '\n', bytes.length) ? enter(reader, PART_REASONING) : PART_MARKUP;
}

reply_part reasoning_read(reasoning_reader *reader, int32_t token) {
    if (reader->style == REASONING_NONE || token < 0)
        return PART_ANSWER;
    span bytes = {0};
    bytes.data = gnl_token_bytes(reader->tokenizer, token, &bytes.length);
    return reader->style == REASONING_CHANNELS ? read_channels(reader, token, bytes) : read_block(reader, token, bytes);
}

reasoning_reader reasoning_begin(const gnl_tokenizer *tokenizer, const int32_t *prompt, size_t length) {
    reasoning_reader reader = {.tokenizer = tokenizer, .start = tokenizer_find(tokenizer, "<|start|>")};
    for (size_t i = 0; i < COUNT_OF(formats) && reader.style == REASONING_NONE; i++) {
        reader.open = tokenizer_find(tokenizer, formats[i].open);
        reader.close = tokenizer_find(tokenizer, formats[i].close);
        if (reader.open >= 0 && reader.close >= 0)
            reader.style = formats[i].style;
    }
    // What an earlier turn left open ended with it.
    size_t turn = length;
    while (turn > 0 && !tokenizer_ends_reply(tokenizer, prompt[turn - 1]))
        turn--;
    for (; turn < length; turn++) {
        reasoning_read(&reader, prompt[turn]);
        reader.answering = false;
    }
    return reader;
}
