// A sequence as its caller sees it.
#include "base/numbers.h"
#include "session/encoding.h"

#include <math.h>
#include <stdlib.h>

bool model_check_token(const gnl_model *model, int32_t token, gnl_error *error) {
    return (token >= 0 && (uint32_t)token < model->info.vocabulary) ||
           FAIL(error, GNL_ERROR_ARGUMENT, "token %d is outside the model's vocabulary; use ids from 0 to %u", token,
                model->info.vocabulary - 1);
}

bool scheduler_check_tokens(const scheduler *s, const int32_t *tokens, size_t count, uint32_t spare, gnl_error *error) {
    uint32_t context = s->runner.cache.desc.context;
    if (!model_check_loaded(s->runner.model, error))
        return false;
    if (!tokens || count == 0)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the prompt is empty; give at least one token");
    if (count > context - spare)
        return FAIL(error, GNL_ERROR_LIMIT,
                    "the prompt has %zu tokens, and the context holds %u%s; shorten it or raise the context", count,
                    context, spare ? " with the reply" : "");
    for (size_t i = 0; i < count; i++)
        if (!model_check_token(s->runner.model, tokens[i], error))
            return false;
    return true;
}

static bool read_sampling(const gnl_model *model, const sequence_desc *desc, sampler_settings *settings,
                          gnl_error *error) {
    if (!sampler_settings_from(&desc->sampling, settings, error))
        return false;
    bool finite = isfinite(desc->presence_penalty) && isfinite(desc->frequency_penalty);
    for (size_t i = 0; i < desc->bias_count; i++) {
        finite &= isfinite(desc->biases[i].bias) != 0;
        if (!model_check_token(model, desc->biases[i].token, error))
            return false;
    }
    settings->presence = desc->presence_penalty;
    settings->frequency = desc->frequency_penalty;
    settings->adjusted = desc->bias_count || settings->presence != 0 || settings->frequency != 0;
    return finite || FAIL(error, GNL_ERROR_ARGUMENT, "a bias or a penalty is not finite; give a smaller one");
}

static bool allocate(sequence *q, const sequence_desc *desc, gnl_error *error) {
    const gnl_model *model = q->owner->runner.model;
    q->tokens = calloc(q->end, sizeof *q->tokens);
    q->spans = calloc(desc->span_count + 1, sizeof *q->spans);
    q->biases = calloc(desc->bias_count + 1, sizeof *q->biases);
    q->mask = desc->constrained ? calloc(sampler_mask_words(model->info.vocabulary), sizeof *q->mask) : NULL;
    if (!q->tokens || !q->spans || !q->biases || (desc->constrained && !q->mask))
        return FAIL_MEMORY(error);
    memcpy(q->tokens, desc->tokens, desc->count * sizeof *q->tokens);
    for (size_t i = 0; i < desc->span_count; i++)
        q->spans[i] = desc->spans[i];
    const uint64_t space[] = {desc->cache_scope, desc->adapter};
    q->claim = (cache_claim){.text = {q->tokens, q->spans, desc->span_count},
                             .space = span_hash((span){(const char *)space, sizeof space}),
                             .fresh = desc->fresh};
    if (!claim_open(&q->claim, &q->owner->prefixes, q->end, error))
        return false;
    for (; q->bias_count < desc->bias_count; q->bias_count++)
        q->biases[q->bias_count] = desc->biases[q->bias_count];
    q->logits =
        desc->wants_logits ? gpu_readback_create(model->device, model->info.vocabulary * sizeof(float), error) : NULL;
    return q->logits || !desc->wants_logits;
}

sequence *sequence_create(scheduler *s, const sequence_desc *desc, gnl_error *error) {
    sampler_settings settings;
    if (!scheduler_check_tokens(s, desc->tokens, desc->count, 1, error) || !encoding_check(s, desc, error) ||
        !read_sampling(s->runner.model, desc, &settings, error))
        return NULL;
    sequence *q = calloc(1, sizeof *q);
    if (!q) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    uint32_t length = (uint32_t)desc->count, room = s->runner.cache.desc.context - length;
    *q = (sequence){.owner = s,
                    .older = s->newest,
                    .request = desc->request ? desc->request : q,
                    .arrival = ++s->step_count,
                    .reply_start = length - (uint32_t)MIN(desc->replied, length),
                    .end = length + (desc->max_tokens ? MIN(desc->max_tokens, room) : room),
                    .known = length,
                    .taken = length,
                    .settings = settings};
    q->waits_since = q->arrival;
    *(s->newest ? &s->newest->newer : &s->oldest) = q;
    s->newest = q;
    if (allocate(q, desc, error))
        return q;
    sequence_free(q);
    return NULL;
}

void sequence_free(sequence *q) {
    if (!q)
        return;
    scheduler *s = q->owner;
    if (q->phase == SEQUENCE_RUNNING)
        scheduler_release(q, SEQUENCE_OVER);
    *(q->older ? &q->older->newer : &s->oldest) = q->newer;
    *(q->newer ? &q->newer->older : &s->newest) = q->older;
    if (q->claim.text.span_count)
        encoding_trim(s);
    gpu_readback_free(s->runner.model->device, q->logits);
    free(q->tokens);
    free(q->spans);
    claim_close(&q->claim);
    free(q->biases);
    free(q->mask);
    free(q);
}

bool sequence_take(sequence *q, sampled_token *next, bool *ready, gnl_error *error) {
    *ready = q->taken < q->known;
    if (!*ready && q->failure.status != GNL_OK)
        return FAIL(error, q->failure.status, "%s", q->failure.message);
    if (!*ready)
        return !q->not_finite || FAIL(error, GNL_ERROR_FORMAT,
                                      "the model's logits are not finite, so its weights are likely corrupt; "
                                      "download it again, and test the GPU with `gunnel devices --check`");
    *next = (sampled_token){.token = q->tokens[q->taken], .last = q->taken + 1 == q->end};
    next->logits = q->logits ? gpu_readback_data(q->owner->runner.model->device, q->logits) : NULL;
    *ready = next->logits || !q->logits;
    q->taken += *ready;
    return true;
}

void sequence_allow(sequence *q, const uint32_t *mask) {
    q->allowed = q->taken;
    q->settings.masked = mask && q->mask;
    if (mask && q->mask)
        memcpy(q->mask, mask, sampler_mask_words(q->owner->runner.model->info.vocabulary) * sizeof *mask);
    if (q->unconfirmed)
        drafts_confirm(q);
}

bool sequence_is_waiting(const sequence *q) {
    return q->phase == SEQUENCE_WAITING;
}

void sequence_pause(sequence *q, bool paused) {
    q->paused = paused;
}

uint32_t sequence_reused(const sequence *q) {
    return q->reused;
}
