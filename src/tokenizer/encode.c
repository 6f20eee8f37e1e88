// Text to tokens: added tokens, normalizers, normalized added tokens, pre-tokenizers, merges.
// Each stage hands its pieces straight to the next, so the depth of calls is the number of steps.
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/internal.h"
#include "tokenizer/unigram.h"

enum { MAX_TEXT_BYTES = 64 << 20 };

typedef struct encoder {
    const gnl_tokenizer *tokenizer;
    added_search added;
    size_t original_length;
    merger out;
    text rewritten[MAX_STEPS];
    pattern_search search;
    gnl_error *error;
} encoder;

// Valid UTF-8.
typedef struct piece {
    span bytes;
    bool first; // it begins the text
} piece;

static piece part_of(piece whole, size_t start, size_t end) {
    return (piece){{whole.bytes.data + start, end - start}, whole.first && start == 0};
}

static bool add_token(encoder *state, int32_t token) {
    return merger_add_token(&state->out, token) || FAIL_MEMORY(state->error);
}

static bool rewrite(encoder *state, size_t index, piece *input) {
    text *out = &state->rewritten[index];
    if (!step_rewrite(&state->tokenizer->steps.items[index], input->bytes, input->first, state->original_length, out,
                      state->error))
        return false;
    input->bytes = (span){text_string(out), out->length};
    return true;
}

// A split sees its input as segments, matches and the gaps between them, and joins some of them into one piece.
typedef struct splitter {
    size_t step;
    piece input;
    size_t start, end; // of the piece so far
    bool matched;      // its last segment
} splitter;

static bool joins(split_rule rule, bool previous_matched, bool matched) {
    return (rule == SPLIT_CONTIGUOUS && previous_matched == matched) ||
           (rule == SPLIT_WITH_PREVIOUS && !previous_matched && matched) ||
           (rule == SPLIT_WITH_NEXT && previous_matched && !matched);
}

static bool pre_tokenize(encoder *state, size_t index, piece input);

static bool end_piece(encoder *state, splitter *cut) {
    piece ended = part_of(cut->input, cut->start, cut->end);
    cut->start = cut->end;
    return (cut->matched && state->tokenizer->steps.items[cut->step].rule == SPLIT_REMOVED) ||
           pre_tokenize(state, cut->step + 1, ended);
}

static bool add_segment(encoder *state, splitter *cut, size_t end, bool is_match) {
    const step *split = &state->tokenizer->steps.items[cut->step];
    bool matched = is_match != split->invert;
    if (!is_match && end == cut->end)
        return true;
    if (!joins(split->rule, cut->matched, matched) && !end_piece(state, cut))
        return false;
    cut->end = end;
    cut->matched = matched;
    return true;
}

static bool split_piece(encoder *state, size_t index, piece input) {
    splitter cut = {.step = index, .input = input};
    for (size_t from = 0; from < input.bytes.length && !merger_is_spent(&state->out);) {
        if (!pattern_find(state->tokenizer->steps.items[index].pattern, input.bytes, from, &state->search,
                          state->error))
            return false;
        if (!state->search.found)
            break;
        size_t start = state->search.start;
        size_t end = state->search.end;
        int32_t code = 0;
        from = end > start ? end : end + MAX(character_at(input.bytes, end, &code), 1);
        if (end == cut.end && end > 0)
            continue; // an empty match right after another does not count
        if (!add_segment(state, &cut, start, false) || !add_segment(state, &cut, end, true))
            return false;
    }
    return add_segment(state, &cut, input.bytes.length, false) && end_piece(state, &cut);
}

static bool pre_tokenize(encoder *state, size_t index, piece input) {
    const step_list *steps = &state->tokenizer->steps;
    if (!input.bytes.length || merger_is_spent(&state->out))
        return true;
    if (index == steps->count)
        return (state->tokenizer->words.scores ? unigram_add_word : merger_add_word)(&state->out, input.bytes) ||
               FAIL_MEMORY(state->error);
    if (steps->items[index].kind == STEP_SPLIT)
        return split_piece(state, index, input);
    return rewrite(state, index, &input) && pre_tokenize(state, index + 1, input);
}

// Adds the tokens that `search` finds, and hands the text between them to `between`.
static bool split_added(encoder *state, const added_search *search, piece input, bool (*between)(encoder *, piece)) {
    for (size_t from = 0; from < input.bytes.length && !merger_is_spent(&state->out);) {
        added_match match = added_tokens_find(search, input.bytes, from);
        if (match.start > from && !between(state, part_of(input, from, match.start)))
            return false;
        if (match.token >= 0 && !merger_is_spent(&state->out) && !add_token(state, match.token))
            return false;
        from = match.end;
    }
    return true;
}

static bool encode_normalized(encoder *state, piece input) {
    return pre_tokenize(state, state->tokenizer->steps.normalizer_count, input);
}

static bool encode_raw(encoder *state, piece input) {
    for (size_t i = 0; i < state->tokenizer->steps.normalizer_count && !merger_is_spent(&state->out); i++)
        if (!rewrite(state, i, &input))
            return false;
    added_search search = state->added;
    search.trie = &state->tokenizer->added_normalized;
    search.normalized = true;
    search.untrusted = NULL;
    return split_added(state, &search, input, encode_normalized);
}

static bool check_text(span input, gnl_error *error) {
    if (input.length > MAX_TEXT_BYTES)
        return FAIL(error, GNL_ERROR_LIMIT, "the text is %zu bytes long and the limit is %d MiB; split it",
                    input.length, MAX_TEXT_BYTES >> 20);
    size_t valid = valid_utf8_length(input);
    if (valid < input.length)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the text is not valid UTF-8 (byte 0x%02x at offset %zu); save it as UTF-8",
                    (uint8_t)input.data[valid], valid);
    return true;
}

static bool add_frame(encoder *state, const token_frame *frame) {
    for (size_t i = 0; i < frame->count; i++)
        if (!add_token(state, frame->ids[i]))
            return false;
    return true;
}

// Takes back the frame's tokens if the text began with its own.
static void drop_doubled_frame(merger *out, const token_frame *frame) {
    if (frame->count && out->count > frame->count && out->ids[frame->count] == frame->ids[0]) {
        out->count -= frame->count;
        memmove(out->ids, out->ids + frame->count, out->count * sizeof *out->ids);
    }
}

static bool encode(const gnl_tokenizer *tokenizer, span input, added_search added, bool framed, token_budget budget,
                   gnl_tokens *tokens, gnl_error *error) {
    *tokens = (gnl_tokens){0};
    added.words = &tokenizer->words;
    added.trie = &tokenizer->added;
    encoder state = {.tokenizer = tokenizer,
                     .added = added,
                     .original_length = input.length,
                     .out = {.words = &tokenizer->words, .no_markers = added.prompt, .budget = budget},
                     .error = error};
    bool ok = check_text(input, error) && (!framed || add_frame(&state, &tokenizer->before)) &&
              split_added(&state, &added, (piece){input, true}, encode_raw);
    ok = ok &&
         (!budget_is_cancelled(budget) || FAIL(error, GNL_ERROR_CANCELLED, "the request was cancelled; send it again"));
    // A text that was cut short must still count as that, without a doubled frame too.
    if (ok && framed && added.control && !budget_is_exceeded(budget, state.out.count))
        drop_doubled_frame(&state.out, &tokenizer->before);
    // A prompt is to be continued, so it gets no end token.
    ok = ok && (!framed || added.prompt || add_frame(&state, &tokenizer->after));
    if (ok) {
        *tokens = (gnl_tokens){state.out.ids, state.out.count};
        state.out.ids = NULL;
    }
    merger_free(&state.out);
    pattern_search_free(&state.search);
    for (size_t i = 0; i < MAX_STEPS; i++)
        text_free(&state.rewritten[i]);
    return ok;
}

bool tokenizer_encode(const gnl_tokenizer *tokenizer, span input, unsigned flags, token_budget budget,
                      gnl_tokens *tokens, gnl_error *error) {
    added_search added = {.control = (flags & GNL_TOKENIZE_CONTROL) != 0};
    return encode(tokenizer, input, added, !(flags & GNL_TOKENIZE_NO_BOS), budget, tokens, error);
}

bool gnl_tokenize(const gnl_tokenizer *tokenizer, const char *bytes, size_t length, unsigned flags, gnl_tokens *tokens,
                  gnl_error *error) {
    if (!tokenizer || !tokens || (!bytes && length))
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_tokenize was given NULL; pass a tokenizer, a text and a result");
    return tokenizer_encode(tokenizer, (span){bytes, length}, flags, (token_budget){0}, tokens, error);
}

bool tokenizer_encode_prompt(const gnl_tokenizer *tokenizer, span prompt, const uint8_t *untrusted, token_budget budget,
                             gnl_tokens *tokens, gnl_error *error) {
    added_search added = {.control = true, .prompt = true, .untrusted = untrusted};
    return encode(tokenizer, prompt, added, true, budget, tokens, error);
}
