#include "session/encoding.h"

#include "base/numbers.h"
#include "session/step_plans.h"
#include "session/view_cache.h"
#include "vision/pass.h"

#include <stdlib.h>

enum {
    MOST_VIEWS = 64,  // in a pass
    KEPT_BATCHES = 2, // a pass with room for more rows than so many gives its memory back
};

struct encoding {
    view_cache cache;
    vision_pass pass;
    cached_view *views[MOST_VIEWS]; // that the pass is making
    size_t view_count;
};

static struct encoding *encoding_of(const scheduler *s) {
    return VISION_IS_BUILT ? s->encoding : NULL;
}

static const vision_encoder *encoder_of(const scheduler *s) {
    return s->runner.model->sight.encoder;
}

// ---- Checking ----

static bool check_span(const scheduler *s, const encoded_span *view, gnl_error *error) {
    const runner *r = &s->runner;
    const vision_encoder *e = encoder_of(s);
    if (!vision_check_view(e, view->width, view->height, error))
        return false;
    if (!view->pixels || view->count != vision_rows(&e->info, view->width, view->height))
        return FAIL(error, GNL_ERROR_ARGUMENT, "a span needs pixels, and as many rows as they are encoded to");
    if (r->model->shape.span_attention == SPANS_CAUSAL)
        return true;
    if (view->first + view->count + r->span_batch >= 1U << ATTENTION_INDEX_BITS)
        return FAIL(error, GNL_ERROR_LIMIT, "a picture cannot follow %u tokens; shorten the prompt", view->first);
    return view->count <= r->longest_span ||
           FAIL(error, GNL_ERROR_LIMIT,
                "a picture takes %u tokens, and this model and cache take at most %u at once; make it smaller",
                view->count, r->longest_span);
}

bool encoding_check(scheduler *s, const sequence_desc *desc, gnl_error *error) {
    if (!desc->span_count)
        return true;
    if (!spans_fit(&(spanned_text){desc->tokens, desc->spans, desc->span_count}, desc->count))
        return FAIL(error, GNL_ERROR_ARGUMENT, "the prompt's spans overlap or pass its end; give them in order");
    if (!model_vision(s->runner.model, error) || !VISION_IS_BUILT)
        return false;
    for (size_t i = 0; i < desc->span_count; i++)
        if (!check_span(s, &desc->spans[i], error))
            return false;
    if (!s->encoding)
        s->encoding = calloc(1, sizeof *s->encoding);
    return s->encoding || FAIL_MEMORY(error);
}

// ---- What a sequence needs ----

// Those that its next chunk could hold.
static spanned_text coming_spans(const sequence *q) {
    uint32_t count = q->phase == SEQUENCE_RUNNING ? q->owner->runner.batch : 0;
    return spans_within(&q->claim.text, q->queued, count);
}

static view_key key_of(const sequence *q, const encoded_span *view) {
    view_key key = {.space = q->claim.space,
                    .owner = q->claim.fresh ? q->arrival : 0,
                    .width = view->width,
                    .height = view->height};
    memcpy(key.digest, view->digest, sizeof key.digest);
    return key;
}

static cached_view *find(const sequence *q, const encoded_span *view) {
    const view_key key = key_of(q, view);
    return view_cache_find(&q->owner->encoding->cache, &key);
}

bool encoding_is_ready(const sequence *q) {
    const spanned_text coming = coming_spans(q);
    for (size_t i = 0; encoding_of(q->owner) && i < coming.span_count; i++) {
        const cached_view *view = find(q, &coming.spans[i]);
        if (!view || !view->ready)
            return false;
    }
    return true;
}

uint32_t encoding_chunk_length(const sequence *q, uint32_t count) {
    const spanned_text last = spans_within(&q->claim.text, q->queued + count - 1, 1);
    if (!last.span_count || q->owner->runner.model->shape.span_attention == SPANS_CAUSAL)
        return count;
    uint32_t first = last.spans->first, end = first + last.spans->count;
    return (first > q->queued && end > q->queued + count ? first : end) - q->queued;
}

bool encoding_send_rows(const sequence *q, const step_entry *entry, uint32_t first_row, gnl_error *error) {
    const runner *r = &q->owner->runner;
    const spanned_text held = spans_within(&q->claim.text, entry->position, entry->count);
    for (size_t i = 0; encoding_of(q->owner) && i < held.span_count; i++) {
        const encoded_span *view = &held.spans[i];
        uint32_t first = MAX(view->first, entry->position);
        uint32_t count = MIN(view->first + view->count, entry->position + entry->count) - first;
        const float *values = find(q, view)->values;
        for (size_t output = 0; output < r->encoded_count; output++)
            if (!runner_write_encoded(r, (uint32_t)output, first_row + first - entry->position, count,
                                      values + (output * view->count + first - view->first) * r->model->shape.width,
                                      error))
                return false;
    }
    return true;
}

// ---- Passes ----

// A pass that nobody waits for any longer is given up, unless all of it is with the GPU.
void encoding_trim(scheduler *s) {
    struct encoding *self = encoding_of(s);
    if (!self)
        return;
    for (cached_view *view = self->cache.newest; view; view = view->older)
        view->needed = false;
    for (const sequence *q = s->oldest; q; q = q->newer) {
        const spanned_text coming = coming_spans(q);
        for (size_t i = 0; i < coming.span_count; i++) {
            cached_view *view = find(q, &coming.spans[i]);
            if (view)
                view->needed = true;
        }
    }
    bool goes_on = replay_is_submitted(&self->pass.queue);
    for (size_t i = 0; i < self->view_count; i++)
        goes_on |= self->views[i]->needed;
    if (!goes_on) {
        replay_reset(&self->pass.queue);
        self->view_count = 0;
    }
    for (size_t i = 0; i < self->view_count; i++)
        self->views[i]->needed = true;
    view_cache_trim(&self->cache);
}

// A pass has a row's outputs side by side. A view has all rows of one output, and then those of the next.
void encoding_collect(scheduler *s) {
    struct encoding *self = encoding_of(s);
    const vision_encoder *e = encoder_of(s);
    if (!self || !self->view_count || !replay_is_submitted(&self->pass.queue))
        return;
    const float *from = gpu_readback_data(self->pass.device, self->pass.readback);
    if (!from)
        return;
    for (size_t i = 0; i < self->view_count; i++) {
        cached_view *view = self->views[i];
        size_t rows = vision_rows(&e->info, view->key.width, view->key.height);
        for (size_t row = 0; row < rows; row++)
            for (size_t output = 0; output < e->output_count; output++, from += e->text_width)
                memcpy(view->values + (output * rows + row) * e->text_width, from, e->text_width * sizeof *from);
        view->ready = true;
    }
    s->encoded_views += self->view_count;
    self->view_count = 0;
    if (self->pass.capacity > KEPT_BATCHES * vision_batch_rows(e))
        vision_pass_free(&self->pass);
    encoding_trim(s);
}

static bool is_in_pass(const struct encoding *self, const cached_view *view) {
    bool found = false;
    for (size_t i = 0; i < self->view_count; i++)
        found |= self->views[i] == view;
    return found;
}

// Takes as many of the views that the sequence lacks as are worth one pass. The plan that will read them is built now,
// so that its shaders compile meanwhile.
static bool start_pass(sequence *q, struct encoding *self, gnl_error *error) {
    runner *r = &q->owner->runner;
    const vision_encoder *e = encoder_of(q->owner);
    const spanned_text coming = coming_spans(q);
    vision_view views[MOST_VIEWS];
    uint32_t rows = 0;
    for (const encoded_span *view = coming.spans; view < coming.spans + coming.span_count; view++) {
        cached_view *cached = find(q, view);
        if (cached && (cached->ready || is_in_pass(self, cached)))
            continue;
        if (rows && (rows + view->count > vision_batch_rows(e) || self->view_count == MOST_VIEWS))
            break;
        const view_key key = key_of(q, view);
        if (!cached && !(cached = view_cache_add(&self->cache, &key, (size_t)view->count * vision_row_width(e), error)))
            return false;
        views[self->view_count] = (vision_view){view->pixels, view->width, view->height};
        self->views[self->view_count++] = cached;
        rows += view->count;
    }
    uint32_t chunk = encoding_chunk_length(q, MIN(q->given - q->queued, r->batch));
    return vision_pass_reserve(&self->pass, e, r->model->device, rows, error) &&
           runner_open_spans(r, e->output_count, error) && runner_plan(r, plan_for_spans(r, chunk, false), error) &&
           vision_pass_queue(&self->pass, views, self->view_count, error);
}

static void fail(sequence *q, const gnl_error *cause) {
    q->failure = *cause;
    scheduler_release(q, SEQUENCE_OVER);
}

void encoding_advance(scheduler *s) {
    struct encoding *self = encoding_of(s);
    if (!self)
        return;
    gnl_error cause = {0};
    bool asked = false, loads = true;
    for (sequence *q = s->oldest; q; q = q->newer) {
        if (encoding_is_ready(q))
            continue;
        loads = asked ? loads : vision_need(s->runner.model, &cause);
        asked = true;
        if (!loads) {
            fail(q, &cause);
            encoding_trim(s);
        } else if (!self->view_count) {
            if (!start_pass(q, self, &cause)) {
                self->view_count = 0;
                fail(q, &cause);
            }
            encoding_trim(s);
        }
    }
}

bool encoding_has_work(const scheduler *s) {
    const struct encoding *self = encoding_of(s);
    return self && !replay_is_submitted(&self->pass.queue) && s->runner.model->sight.phase == VISION_LOADED;
}

bool encoding_submit(scheduler *s, gnl_error *error) {
    return replay_submit_some(&s->encoding->pass.queue, s->runner.model->device, error);
}

void encoding_free(scheduler *s) {
    struct encoding *self = encoding_of(s);
    if (!self)
        return;
    vision_pass_free(&self->pass);
    view_cache_free(&self->cache);
    free(self);
}
