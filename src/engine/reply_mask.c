// The tokens that a reply's rules allow next.
#include "base/numbers.h"
#include "engine/reply_reader.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static void set_allowed(uint32_t *mask, uint32_t vocabulary, int32_t token, bool allowed) {
    if (token >= 0 && (uint32_t)token < vocabulary)
        mask[token / 32] = (mask[token / 32] & ~(1U << token % 32)) | (uint32_t)allowed << token % 32;
}

// Text is free, but for the tokens that would take the reply off its rules.
static void make_free_mask(reply_reader *reader, uint32_t vocabulary) {
    const reasoning_reader *thought = &reader->thought;
    memset(reader->mask, 0xff, CEIL_DIV(vocabulary, 32) * sizeof *reader->mask);
    for (uint32_t token = vocabulary; token % 32; token++)
        reader->mask[token / 32] &= ~(1U << token % 32);
    bool may_end = !reply_is_bound(reader) || reply_may_end_in_calls(reader);
    for (int32_t token = 0; !may_end && token < (int32_t)vocabulary; token++)
        if (tokenizer_ends_reply(reader->tokenizer, token))
            set_allowed(reader->mask, vocabulary, token, false);
    const call_form *form = &reader->rules->tools.offer.form;
    if (form->certain && !form->certain[atom_length(form->certain)])
        set_allowed(reader->mask, vocabulary, reader->marker, reader->rules->tools.count > 0);
    const int32_t header_tokens[] = {thought->start, thought->open, thought->close};
    for (size_t i = 0; reader->rules->channels && i < COUNT_OF(header_tokens); i++)
        set_allowed(reader->mask, vocabulary, header_tokens[i], false);
}

static bool make_answer_mask(reply_reader *reader, uint32_t vocabulary, gnl_error *error) {
    matcher *both[] = {reader->value_matcher, reader->call_matcher};
    memset(reader->mask, 0, CEIL_DIV(vocabulary, 32) * sizeof *reader->mask);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        const uint32_t *allowed = both[i] ? matcher_mask(both[i], error) : NULL;
        if (both[i] && !allowed)
            return false;
        for (uint32_t at = 0; allowed && at < CEIL_DIV(vocabulary, 32); at++)
            reader->mask[at] |= allowed[at];
    }
    if (reader->may_reason)
        set_allowed(reader->mask, vocabulary, reader->thought.open, true);
    return true;
}

bool reply_reader_mask(reply_reader *reader, uint32_t vocabulary, const uint32_t **mask, gnl_error *error) {
    const reply_rules *rules = reader->rules;
    *mask = NULL;
    if (reader->stage != STAGE_TEXT)
        return (*mask = matcher_mask(reader->call_matcher, error)) != NULL;
    if (!reply_is_bound(reader) && rules->tools.count && !rules->channels)
        return true;
    if (!reader->mask && !(reader->mask = calloc(CEIL_DIV(vocabulary, 32), sizeof *reader->mask)))
        return FAIL_MEMORY(error);
    *mask = reader->mask;
    bool is_free = !reply_is_bound(reader) || !reply_in_answer(reader);
    if (is_free && (!reader->mask_is_free || reply_may_end_in_calls(reader)))
        make_free_mask(reader, vocabulary);
    reader->mask_is_free = is_free && !reply_may_end_in_calls(reader);
    return is_free || make_answer_mask(reader, vocabulary, error);
}
