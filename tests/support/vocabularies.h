// Small tokenizers built in memory. Failures fail the running test.
#pragma once

#include "support/gguf_writer.h"
#include "tokenizer/tokenizer.h"

// Ids in small_gguf's vocabularies. Byte `b` has the id SMALL_BYTES + b.
enum { SMALL_BOS = 1, SMALL_EOS, SMALL_TURN_END, SMALL_TOOL_CALL, SMALL_ADDED_WORD, SMALL_BYTES };

// Byte-level BPE with the pre-tokenizer `pre`, or SentencePiece with no keys for BOS and EOS when that is NULL.
// Beside the bytes it has <unk> <s> </s> <|im_end|> <tool_call> zebra, and merges that reach "<s>" and "<tool_call>".
gguf_writer small_gguf(const char *pre);

// Both return NULL and fill in `error` if the tokenizer is refused.
gnl_tokenizer *tokenizer_from_image(span image, gnl_error *error);
gnl_tokenizer *tokenizer_from_files(const memory_file *files, size_t count, gnl_error *error);
// Frees the writer.
gnl_tokenizer *tokenizer_from_writer(gguf_writer *writer, gnl_error *error);
gnl_tokenizer *small_tokenizer(const char *pre);

// The bytes of all the tokens.
text joined_bytes(const gnl_tokenizer *tokenizer, gnl_tokens tokens);
// Valid UTF-8 with words, runs of white space, control spellings and characters of every length, NUL among them.
text awkward_text(uint64_t *state, size_t pieces);
