#include "pictures/prompt.h"

#include "base/array.h"
#include "base/numbers.h"
#include "models/model.h"
#include "pictures/allowance.h"
#include "pictures/places.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

void pictured_chat_use_model(pictured_chat *asked, const gnl_model *model) {
    asked->style = (picture_style){.vision = model_vision(model, &asked->blindness), .settings = model->pictures};
    asked->vocabulary = model->info.vocabulary;
}

void prompt_views_free(prompt_views *views) {
    for (size_t i = 0; i < views->count; i++)
        free((void *)views->spans[i].pixels);
    free(views->spans);
    allowance_return(views->claimed);
    *views = (prompt_views){0};
}

#ifndef GNL_CHAT_ONLY

typedef struct assembly {
    const pictured_chat *asked;
    picture_style style;
    const picture_list *list;
    flagged_text rendered;
    picture_place *places;

    flagged_text pending; // since the latest view
    gnl_tokens tokens;
    size_t token_capacity;
    size_t frame; // the tokens that the tokenizer puts before each text
    prompt_views views;
    gnl_error *error;
} assembly;

static picture_layout layout_at(const assembly *a, const picture_place *place) {
    const listed_picture *picture = &a->list->items[place->picture];
    return layout_of(&a->style, picture->size, picture->given.low_detail);
}

// ---- Tokens. The text between two views is tokenized by itself, as a vocabulary may lack the rows' token. ----

static void pend_rendered(assembly *a, size_t start, size_t end) {
    text_append(&a->pending.bytes, a->rendered.bytes.data + start, end - start);
    text_append(&a->pending.untrusted, a->rendered.untrusted.data + start, end - start);
}

static void pend_markers(assembly *a, const picture_layout *layout, uint32_t view) {
    layout_add_markers(a->style.vision->family, layout, view, &a->pending.bytes);
    while (a->pending.untrusted.length < a->pending.bytes.length && !a->pending.untrusted.failed)
        text_append(&a->pending.untrusted, "", 1);
}

static bool tokenize(const assembly *a, const flagged_text *words, gnl_tokens *tokens) {
    if (words->bytes.failed || words->untrusted.failed)
        return FAIL_MEMORY(a->error);
    return tokenizer_encode_prompt(a->asked->tokenizer, (span){text_string(&words->bytes), words->bytes.length},
                                   (const uint8_t *)words->untrusted.data, a->asked->extras.budget, tokens, a->error);
}

static bool add_pending(assembly *a) {
    gnl_tokens more = {0};
    bool fine =
        tokenize(a, &a->pending, &more) &&
        (ARRAY_RESERVE(a->tokens.ids, a->token_capacity, a->tokens.count + more.count) || FAIL_MEMORY(a->error));
    for (size_t i = a->views.count ? a->frame : 0; fine && i < more.count; i++)
        a->tokens.ids[a->tokens.count++] = more.ids[i];
    free(more.ids);
    text_truncate(&a->pending.bytes, 0);
    text_truncate(&a->pending.untrusted, 0);
    return fine;
}

static bool add_rows(assembly *a, extent view) {
    uint32_t rows = vision_rows(a->style.vision, view.width, view.height);
    int32_t token = tokenizer_find(a->asked->tokenizer, family_row_token(a->style.vision->family));
    if (!ARRAY_RESERVE(a->views.spans, a->views.capacity, a->views.count + 1) ||
        !ARRAY_RESERVE(a->tokens.ids, a->token_capacity, a->tokens.count + rows))
        return FAIL_MEMORY(a->error);
    a->views.spans[a->views.count++] = (encoded_span){.first = (uint32_t)a->tokens.count, .count = rows};
    while (rows--)
        a->tokens.ids[a->tokens.count++] = (uint32_t)token < a->asked->vocabulary ? token : 0;
    return true;
}

// Leaves the spans without pixels.
static bool assemble(assembly *a) {
    size_t taken = 0;
    a->tokens.count = a->views.count = 0;
    for (const picture_place *place = a->places; place < a->places + a->list->count; place++) {
        if (budget_is_exceeded(a->asked->extras.budget, a->tokens.count))
            return true;
        const picture_layout layout = layout_at(a, place);
        pend_rendered(a, taken, place->start);
        taken = place->end;
        for (uint32_t view = 0; view < layout_view_count(&layout); view++) {
            pend_markers(a, &layout, view);
            if (!add_pending(a) || !add_rows(a, layout.view))
                return false;
        }
        pend_markers(a, &layout, layout_view_count(&layout));
    }
    pend_rendered(a, taken, a->rendered.bytes.length);
    return add_pending(a);
}

// One photo at its full size can be more than the context. Pictures then shrink by halves, so that the next turn most
// likely finds them in the cache.
static bool assemble_to_fit(assembly *a) {
    enum { LEAST_ROWS = 64 };
    uint32_t most = a->asked->most_tokens, largest = 0;
    bool fine = assemble(a);
    for (size_t i = 0; i < a->views.count; i++)
        largest = MAX(largest, a->views.spans[i].count);
    bool can_shrink = most && a->style.vision->family == VISION_QWEN3;
    for (uint32_t rows = power_of_two_above(largest) / 2;
         fine && can_shrink && rows >= LEAST_ROWS && a->tokens.count > most; rows /= 2) {
        a->style.most_rows = rows;
        flagged_text_free(&a->pending);
        fine = assemble(a);
    }
    return fine;
}

// ---- Pixels ----

static bool cut_picture(const listed_picture *picture, const picture_layout *layout, encoded_span *spans,
                        gnl_error *error) {
    bitmap decoded = {0}, *views = calloc(layout_view_count(layout), sizeof *views);
    if (!views)
        return FAIL_MEMORY(error);
    const bitmap given = {(uint8_t *)picture->given.data, picture->size};
    bool is_file = !picture->given.width;
    bool fine = (!is_file || picture_file_read(&picture->file, &decoded, error)) &&
                layout_cut(layout, is_file ? &decoded : &given, views, error);
    for (uint32_t i = 0; i < layout_view_count(layout); i++)
        if (views[i].pixels)
            spans[i] =
                span_of_view(spans[i].first, spans[i].count, views[i].pixels, layout->view.width, layout->view.height);
    free(decoded.pixels);
    free(views);
    return fine || picture_blame(picture, error);
}

static bool claim_pixels(assembly *a) {
    size_t pixels = 0;
    for (const picture_place *place = a->places; place < a->places + a->list->count; place++) {
        const picture_layout layout = layout_at(a, place);
        pixels += layout_view_count(&layout) * extent_area(layout.view);
    }
    bool granted = allowance_claim(pixels, a->error);
    a->views.claimed = granted ? pixels : 0;
    return granted;
}

// One picture at a time is in memory at its full size.
static bool add_pixels(assembly *a) {
    encoded_span *spans = a->views.spans;
    for (const picture_place *place = a->places; place < a->places + a->list->count; place++) {
        const picture_layout layout = layout_at(a, place);
        if (budget_is_cancelled(a->asked->extras.budget))
            return FAIL(a->error, GNL_ERROR_CANCELLED, "the request was cancelled; send it again");
        if (!cut_picture(&a->list->items[place->picture], &layout, spans, a->error))
            return false;
        spans += layout_view_count(&layout);
    }
    return true;
}

static bool tokens_with_pictures(const pictured_chat *asked, picture_list *list, gnl_tokens *tokens,
                                 prompt_views *views, gnl_error *error) {
    assembly a = {.asked = asked, .style = asked->style, .list = list, .error = error};
    a.places = calloc(list->count, sizeof *a.places);
    gnl_tokens frame = {0};
    bool fine = (a.places || FAIL_MEMORY(error)) && picture_list_open(list, error) &&
                places_render(asked->tokenizer, asked->chat, &asked->extras, list,
                              family_placeholder(a.style.vision->family), &a.rendered, a.places, error) &&
                tokenize(&a, &(flagged_text){0}, &frame);
    a.frame = frame.count;
    fine = fine && assemble_to_fit(&a);
    uint32_t context = asked->extras.budget.context;
    if (fine && views && (!context || a.tokens.count < context)) {
        fine = claim_pixels(&a) && add_pixels(&a);
        *views = a.views;
    } else {
        prompt_views_free(&a.views);
    }
    *tokens = a.tokens;
    free(frame.ids);
    free(a.places);
    flagged_text_free(&a.rendered);
    flagged_text_free(&a.pending);
    return fine;
}

#endif

static bool refuse_pictures(const pictured_chat *asked, const picture_list *list, gnl_error *error) {
    error_set(error, asked->blindness.status, "%s", asked->blindness.message);
    return picture_blame(list->items, error);
}

bool pictured_chat_tokens(const pictured_chat *asked, gnl_tokens *tokens, prompt_views *views, gnl_error *error) {
    picture_list list = {.inserted = asked->inserted};
    *tokens = (gnl_tokens){0};
    bool fine = picture_list_take(&list, asked->extras.parsed, asked->chat->messages, error);
    if (fine && !list.count)
        fine = chat_tokens(asked->tokenizer, asked->chat, &asked->extras, tokens, error);
#ifndef GNL_CHAT_ONLY
    else if (fine && asked->style.vision)
        fine = tokens_with_pictures(asked, &list, tokens, views, error);
#endif
    else if (fine)
        fine = refuse_pictures(asked, &list, error);
    (void)views;
    picture_list_free(&list);
    return fine;
}

bool gnl_chat_length(const gnl_model *model, const gnl_chat_desc *chat, uint32_t most_tokens, size_t *length,
                     gnl_error *error) {
    if (!model || !model->tokenizer || !chat || !length)
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_chat_length was given NULL; pass a model that has its tokenizer, a chat and a result");
    gnl_chat_desc settled = *chat;
    settled.messages = chat->request_json ? NULL : chat->messages; // which then holds any pictures itself
    pictured_chat asked = {.tokenizer = model->tokenizer, .chat = &settled, .most_tokens = most_tokens};
    pictured_chat_use_model(&asked, model);
    json_t **body = &asked.extras.parsed;
    gnl_tokens tokens = {0};
    bool measured = (chat->request_json ? chat_request_parse(body, chat->request_json, error)
                                        : chat_body_build(body, chat->messages, chat->message_count, error)) &&
                    pictured_chat_tokens(&asked, &tokens, NULL, error);
    *length = measured ? tokens.count : 0;
    free(tokens.ids);
    json_decref(*body);
    return measured;
}
