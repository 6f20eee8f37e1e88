#include "engine/reply_reader.h"

#include "base/array.h"
#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static void drop(matcher **m) {
    matcher_free(*m);
    *m = NULL;
}

// Every grammar here may begin with a space, so the token before it does not matter.
static bool restart(const reply_reader *reader, matcher **m, const grammar *g, gnl_error *error) {
    drop(m);
    *m = matcher_create(g, reader->index, -1, error);
    return *m != NULL;
}

static bool restart_calls(reply_reader *reader, gnl_error *error) {
    call_reader_rewind(&reader->calls);
    return restart(reader, &reader->call_matcher, reader->rules->calls, error);
}

// Takes the result of a matcher's accepting something. One that refused is dropped.
static bool drop_if_refused(matcher **m, bool accepted, const gnl_error *problem, gnl_error *error) {
    if (!accepted)
        drop(m);
    return accepted || problem->status == GNL_ERROR_ARGUMENT || FAIL(error, problem->status, "%s", problem->message);
}

static bool offer(matcher **m, int32_t token, gnl_error *error) {
    gnl_error problem;
    return !*m || drop_if_refused(m, matcher_accept(*m, token, &problem), &problem, error);
}

static bool offer_to_calls(reply_reader *reader, int32_t token, gnl_error *error) {
    return offer(&reader->call_matcher, token, error) && (!reader->call_matcher || !reader->rules->tools.count ||
                                                          call_reader_add_token(&reader->calls, token, error));
}

static bool fail_off_rules(gnl_error *error) {
    return FAIL(error, GNL_ERROR_FORMAT,
                "the model wrote a token that the request's schema or tools do not allow; try again");
}

// A prefill that begins a valid value is continued as one. After any other, the reply is a value of its own.
static bool begin_value(reply_reader *reader, gnl_error *error) {
    const text *prefill = &reader->rules->prefill;
    if (!restart(reader, &reader->value_matcher, reader->rules->value, error))
        return false;
    reader->within_value = prefill->length && !reader->content.length &&
                           matcher_accept_bytes(reader->value_matcher, (span){prefill->data, prefill->length}, NULL);
    return reader->within_value || !prefill->length ||
           restart(reader, &reader->value_matcher, reader->rules->value, error);
}

// ---- Text ----

static bool add_reasoning(reply_reader *reader, int32_t token, bool last, gnl_error *error) {
    span out;
    bool stopped = false;
    if (!reply_text_add(reader->reasoning_text, token, last, &out, &stopped, error))
        return false;
    text_append(&reader->reasoning, out.data, out.length);
    return !reader->reasoning.failed || FAIL_MEMORY(error);
}

// Moves the first `length` held bytes to the answer.
static bool release(reply_reader *reader, size_t length, bool last, gnl_error *error) {
    text *held = &reader->held;
    span bytes = {text_string(held), length}, out;
    size_t blank = reader->rules->json && !reader->content.length && !reader->within_value
                       ? MIN(strspn(bytes.data, " \t\n"), length)
                       : 0;
    bool stopped = false;
    if (!reply_text_add_bytes(reader->answer_text, (span){bytes.data + blank, length - blank}, last, &out, &stopped,
                              error))
        return false;
    text_append(&reader->content, out.data, out.length);
    if (length)
        memmove(held->data, held->data + length, held->length - length);
    text_truncate(held, held->length - length);
    if (stopped && !reader->stop.length) {
        span found = reply_text_stop(reader->answer_text);
        text_append(&reader->stop, found.data, found.length);
    }
    reader->finish = stopped ? GNL_FINISH_STOP : reader->finish;
    return !(reader->content.failed || held->failed) || FAIL_MEMORY(error);
}

// Where the white space before `end` begins. Before a call, it is no part of the answer.
static size_t before_space(const text *held, size_t end) {
    while (end && (held->data[end - 1] == ' ' || held->data[end - 1] == '\n'))
        end--;
    return end;
}

// The held text is the start of the calls, or white space before them.
static bool enter_calls(reply_reader *reader, gnl_error *error) {
    reader->stage = STAGE_CALLS;
    drop(&reader->value_matcher);
    text_truncate(&reader->held, 0);
    return release(reader, 0, true, error);
}

static bool release_before_space(reply_reader *reader, size_t end, gnl_error *error) {
    return release(reader, before_space(&reader->held, end), false, error);
}

// For calls that begin with ordinary text, or with a marker that the vocabulary has no token for.
static bool find_lead(reply_reader *reader, gnl_error *error) {
    span lead = span_of(reader->rules->tools.offer.form.lead);
    size_t at = 0;
    for (; at < reader->held.length; at++) {
        span rest = {reader->held.data + at, reader->held.length - at};
        if (memcmp(rest.data, lead.data, MIN(rest.length, lead.length)) != 0)
            continue;
        if (rest.length < lead.length)
            break;
        gnl_error problem;
        if (!restart_calls(reader, error) ||
            !drop_if_refused(&reader->call_matcher, matcher_accept_bytes(reader->call_matcher, rest, &problem),
                             &problem, error))
            return false;
        if (reader->call_matcher)
            return call_reader_add_bytes(&reader->calls, rest, error) && release_before_space(reader, at, error) &&
                   (!reader->calls.certain || enter_calls(reader, error));
    }
    return release_before_space(reader, at, error);
}

static bool read_answer(reply_reader *reader, int32_t token, gnl_error *error) {
    const tool_set *tools = &reader->rules->tools;
    bool may_call = tools->count && !reader->rules->channels && !reply_is_bound(reader);
    if (may_call && token == reader->marker &&
        !(release_before_space(reader, reader->held.length, error) && restart_calls(reader, error)))
        return false;
    span bytes = {0};
    bytes.data = gnl_token_bytes(reader->tokenizer, token, &bytes.length);
    text_append(&reader->held, bytes.data, bytes.length);
    if (!offer(&reader->value_matcher, token, error) || !offer_to_calls(reader, token, error))
        return false;
    bool only_calls = reply_is_bound(reader) && !reader->value_matcher;
    // While the answer still fits a call, it is held.
    if (reader->call_matcher)
        return !(only_calls || reader->calls.certain) || enter_calls(reader, error);
    if (only_calls)
        return fail_off_rules(error);
    if (may_call && tools->offer.form.lead)
        return find_lead(reader, error);
    return may_call ? release_before_space(reader, reader->held.length, error)
                    : release(reader, reader->held.length, false, error);
}

// ---- Calls within reasoning ----

// The held tokens were only reasoning about a call.
static bool dismiss_doubtful(reply_reader *reader, gnl_error *error) {
    bool fine = true;
    for (size_t i = 0; fine && i < reader->doubtful_count; i++)
        if (reasoning_read(&reader->thought, reader->doubtful[i]) == PART_REASONING)
            fine = add_reasoning(reader, reader->doubtful[i], false, error);
    reader->doubtful_count = 0;
    drop(&reader->doubtful_matcher);
    return fine;
}

// The model has left its reasoning open, and made calls all the same.
static bool confirm_doubtful(reply_reader *reader, gnl_error *error) {
    drop(&reader->call_matcher);
    reader->call_matcher = reader->doubtful_matcher;
    reader->doubtful_matcher = NULL;
    call_reader_rewind(&reader->calls);
    for (size_t i = 0; i < reader->doubtful_count; i++)
        if (!call_reader_add_token(&reader->calls, reader->doubtful[i], error))
            return false;
    reader->doubtful_count = 0;
    return enter_calls(reader, error);
}

// Sets `held` if the token may be part of calls within reasoning.
static bool hold_doubtful(reply_reader *reader, int32_t token, bool *held, gnl_error *error) {
    const char *bytes = gnl_token_bytes(reader->tokenizer, token, NULL);
    bool trailing_space = reply_may_end_in_calls(reader) && *bytes && !bytes[strspn(bytes, " \n")];
    if (!trailing_space && !offer(&reader->doubtful_matcher, token, error))
        return false;
    if (!reader->doubtful_matcher && !dismiss_doubtful(reader, error))
        return false;
    bool begins = !reader->doubtful_matcher && token == reader->marker && reader->rules->tools.count &&
                  reader->thought.part == PART_REASONING;
    if (begins && !(restart(reader, &reader->doubtful_matcher, reader->rules->calls, error) &&
                    offer(&reader->doubtful_matcher, token, error)))
        return false;
    *held = reader->doubtful_matcher != NULL;
    if (*held && !ARRAY_RESERVE(reader->doubtful, reader->doubtful_capacity, reader->doubtful_count + 1))
        return FAIL_MEMORY(error);
    if (*held)
        reader->doubtful[reader->doubtful_count++] = token;
    return true;
}

// ---- Harmony ----

static bool enter_header(reply_reader *reader, gnl_error *error) {
    reader->stage = STAGE_HEADER;
    return add_reasoning(reader, -1, true, error) && restart_calls(reader, error);
}

static bool enter_message(reply_reader *reader, gnl_error *error) {
    reader->stage = STAGE_TEXT;
    drop(&reader->call_matcher);
    return !reply_in_answer(reader) || !reader->rules->json || begin_value(reader, error);
}

// The prompt has written the start of the first header, or all of it.
static bool begin_channels(reply_reader *reader, gnl_error *error) {
    const reasoning_reader *thought = &reader->thought;
    if (thought->part != PART_MARKUP)
        return reply_in_answer(reader) && reader->rules->tools.required ? enter_header(reader, error)
                                                                        : enter_message(reader, error);
    return enter_header(reader, error) && matcher_accept(reader->call_matcher, thought->start, error) &&
           matcher_accept_bytes(reader->call_matcher, span_of("assistant"), error);
}

// ---- Tokens ----

bool reply_reader_begin(reply_reader *reader, const reply_rules *rules, const gnl_tokenizer *tokenizer,
                        const token_index *index, const gnl_reply_desc *asked, gnl_tokens prompt, gnl_error *error) {
    const call_form *form = &rules->tools.offer.form;
    *reader = (reply_reader){.calls = {.tools = &rules->tools, .tokenizer = tokenizer, .index = index},
                             .rules = rules,
                             .tokenizer = tokenizer,
                             .index = index,
                             .ignore_end = asked->ignore_end,
                             .marker = form->marker ? tokenizer_find(tokenizer, form->marker) : -1};
    size_t stop_count = reply_is_bound(reader) ? 0 : asked->stop_count; // they would cut the value short
    int32_t previous = prompt.ids[prompt.count - 1];
    reader->answer_text = reply_text_create(tokenizer, previous, asked->stop, stop_count, error);
    reader->reasoning_text = reader->answer_text ? reply_text_create(tokenizer, previous, NULL, 0, error) : NULL;
    if (!reader->reasoning_text)
        return false;
    if (!asked->raw_text)
        reader->thought = reasoning_begin(tokenizer, prompt.ids, prompt.count);
    if (rules->channels)
        return begin_channels(reader, error);
    const reasoning_reader *thought = &reader->thought;
    reader->may_reason =
        thought->style != REASONING_NONE && reply_in_answer(reader) && !thought->after_marker && !rules->prefill.length;
    bool calls_from_start = rules->tools.count && (reply_is_bound(reader) || form->at_start);
    return (!rules->json || rules->tools.required || begin_value(reader, error)) &&
           (!calls_from_start || reader->within_value || restart_calls(reader, error));
}

static bool read_markup(reply_reader *reader, int32_t token, gnl_error *error) {
    if (!offer_to_calls(reader, token, error))
        return false;
    if (!reader->call_matcher)
        return fail_off_rules(error);
    if (reader->stage == STAGE_CALLS)
        return true;
    reasoning_read(&reader->thought, token);
    if (reader->calls.count)
        return enter_calls(reader, error);
    return !matcher_is_complete(reader->call_matcher) || enter_message(reader, error);
}

static bool read_token(reply_reader *reader, int32_t token, gnl_error *error) {
    bool opens = reader->may_reason && token == reader->thought.open;
    reader->may_reason = false;
    if (reader->stage != STAGE_TEXT)
        return read_markup(reader, token, error);
    bool held = false;
    if (!hold_doubtful(reader, token, &held, error))
        return false;
    if (held)
        return true;
    if (reply_is_bound(reader) && reply_in_answer(reader) && !opens)
        return read_answer(reader, token, error);
    if (reader->rules->channels && span_is(tokenizer_spelling(reader->tokenizer, token), "<|end|>"))
        return enter_header(reader, error);
    // A control token has no text, and would pass for part of the blank after the reasoning.
    bool begins_calls = reply_in_answer(reader) && token == reader->marker;
    reply_part part = begins_calls ? PART_ANSWER : reasoning_read(&reader->thought, token);
    return add_reasoning(reader, part == PART_REASONING ? token : -1, part != PART_REASONING, error) &&
           (part != PART_ANSWER || read_answer(reader, token, error));
}

// The matcher that alone decides what follows, if there is one.
static const matcher *deciding(const reply_reader *reader) {
    if (reader->stage == STAGE_CALLS)
        return reader->call_matcher;
    return reply_in_answer(reader) && !reader->call_matcher ? reader->value_matcher : NULL;
}

bool reply_reader_add(reply_reader *reader, int32_t token, bool last, gnl_error *error) {
    bool ends = tokenizer_ends_reply(reader->tokenizer, token);
    if (ends && reply_may_end_in_calls(reader) && !confirm_doubtful(reader, error))
        return false;
    reader->met_end = ends && (!reader->ignore_end || deciding(reader));
    if (!reader->met_end && !read_token(reader, token, error))
        return false;
    const matcher *m = deciding(reader);
    if (reader->met_end && (m ? !matcher_is_complete(m) : reply_is_bound(reader)))
        return fail_off_rules(error);
    if (reader->finish)
        return true;
    if (reader->met_end || (m && !matcher_can_continue(m)))
        reader->finish = reader->calls.count ? GNL_FINISH_CALLS : GNL_FINISH_STOP;
    else if (last)
        reader->finish = GNL_FINISH_LENGTH;
    return !reader->finish || reply_reader_flush(reader, error);
}

bool reply_reader_flush(reply_reader *reader, gnl_error *error) {
    return dismiss_doubtful(reader, error) && add_reasoning(reader, -1, true, error) &&
           release(reader, reader->held.length, true, error);
}

void reply_reader_release(reply_reader *reader) {
    reply_text_free(reader->reasoning_text);
    reply_text_free(reader->answer_text);
    reader->reasoning_text = reader->answer_text = NULL;
    drop(&reader->value_matcher);
    drop(&reader->call_matcher);
    drop(&reader->doubtful_matcher);
    free(reader->doubtful);
    reader->doubtful = NULL;
    reader->doubtful_count = reader->doubtful_capacity = 0;
    text_free(&reader->held);
    free(reader->mask);
    reader->mask = NULL;
}

void reply_reader_free(reply_reader *reader) {
    reply_reader_release(reader);
    text_free(&reader->content);
    text_free(&reader->reasoning);
    text_free(&reader->stop);
    call_reader_free(&reader->calls);
    *reader = (reply_reader){0};
}
