#include "support/vocabularies.h"

#include "base/numbers.h"
#include "support/testing.h"
#include "tokenizer/characters.h"

#include <utf8proc.h>

gguf_writer small_gguf(const char *pre) {
    static const char *const named[SMALL_BYTES] = {"<unk>", "<s>", "</s>", "<|im_end|>", "<tool_call>", "zebra"};
    static const int32_t named_types[SMALL_BYTES] = {2, 3, 3, 4, 4, 4};
    static const char *const merged[] = {"aa",       "aaaa",      "11",         "<s",     "<t",
                                         "<to",      "<too",      "<tool",      "<tool_", "<tool_c",
                                         "<tool_ca", "<tool_cal", "<tool_call", "▁",      "▁a"};
    static const char *const merges[] = {"a a",      "aa aa",     "1 1",        "< s",         "<s >",
                                         "< t",      "<t o",      "<to o",      "<too l",      "<tool _",
                                         "<tool_ c", "<tool_c a", "<tool_ca l", "<tool_cal l", "<tool_call >"};
    enum { COUNT = SMALL_BYTES + 256 + COUNT_OF(merged) };
    const char *tokens[COUNT];
    int32_t types[COUNT];
    text bytes[256] = {{0}};
    for (size_t id = 0; id < COUNT; id++) {
        size_t byte = id - SMALL_BYTES;
        types[id] = 1;
        if (id < SMALL_BYTES) {
            tokens[id] = named[id];
            types[id] = named_types[id];
        } else if (byte >= 256) {
            tokens[id] = merged[byte - 256];
        } else if (pre) {
            byte_alphabet_encode((span){&(char){(char)byte}, 1}, &bytes[byte]);
            tokens[id] = bytes[byte].data;
        } else {
            text_printf(&bytes[byte], "<0x%02zX>", byte);
            tokens[id] = bytes[byte].data;
            types[id] = 6;
        }
    }
    gguf_writer writer = {0};
    gguf_add_string(&writer, "tokenizer.ggml.model", pre ? "gpt2" : "llama");
    if (pre) {
        gguf_add_string(&writer, "tokenizer.ggml.pre", pre);
        gguf_add_u32(&writer, "tokenizer.ggml.bos_token_id", SMALL_BOS);
        gguf_add_u32(&writer, "tokenizer.ggml.eos_token_id", SMALL_EOS);
        gguf_add_array(&writer, "tokenizer.ggml.merges", GGUF_STRING, merges, COUNT_OF(merges));
    }
    gguf_add_array(&writer, "tokenizer.ggml.tokens", GGUF_STRING, tokens, COUNT);
    gguf_add_array(&writer, "tokenizer.ggml.token_type", GGUF_I32, types, COUNT);
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        text_free(&bytes[i]);
    return writer;
}

static gnl_tokenizer *create_and_free(checkpoint *source, gnl_error *error) {
    gnl_tokenizer *tokenizer = source ? tokenizer_create(source, error) : NULL;
    checkpoint_free(source);
    return tokenizer;
}

gnl_tokenizer *tokenizer_from_image(span image, gnl_error *error) {
    return create_and_free(checkpoint_from_files("a.gguf", false, &(memory_file){"a.gguf", image}, 1, error), error);
}

gnl_tokenizer *tokenizer_from_files(const memory_file *files, size_t count, gnl_error *error) {
    return create_and_free(checkpoint_from_files(NULL, false, files, count, error), error);
}

gnl_tokenizer *tokenizer_from_writer(gguf_writer *writer, gnl_error *error) {
    text image = gguf_image(writer);
    gnl_tokenizer *tokenizer = tokenizer_from_image((span){image.data, image.length}, error);
    text_free(&image);
    gguf_writer_free(writer);
    return tokenizer;
}

gnl_tokenizer *small_tokenizer(const char *pre) {
    gnl_error error;
    gguf_writer writer = small_gguf(pre);
    gnl_tokenizer *tokenizer = tokenizer_from_writer(&writer, &error);
    assert_ok(tokenizer, error);
    return tokenizer;
}

text joined_bytes(const gnl_tokenizer *tokenizer, gnl_tokens tokens) {
    text joined = {0};
    text_add(&joined, "");
    for (size_t i = 0; i < tokens.count; i++) {
        size_t length = 0;
        const char *bytes = gnl_token_bytes(tokenizer, tokens.ids[i], &length);
        text_append(&joined, bytes, length);
    }
    return joined;
}

text awkward_text(uint64_t *state, size_t pieces) {
    static const char *const common[] = {"a",     "aaa", "The", " ",   "   ",  "\n",         "\r\n",
                                         "'s",    "111", "!?",  "<s>", "</s>", "<|im_end|>", "<|endoftext|>",
                                         "<0x41>"};
    static const uint32_t bounds[] = {0x80, 0x800, 0x10000, 0x110000};
    text made = {0};
    text_add(&made, "");
    for (size_t i = 0; i < pieces; i++) {
        int32_t code = (int32_t)random_below(state, bounds[random_below(state, COUNT_OF(bounds))]);
        uint8_t bytes[4];
        // SentencePiece cannot tell its space mark from a space.
        if (random_below(state, 2) || !utf8proc_codepoint_valid(code) || code == 0x2581)
            text_add(&made, common[random_below(state, COUNT_OF(common))]);
        else
            text_append(&made, bytes, (size_t)utf8proc_encode_char(code, bytes));
    }
    return made;
}
