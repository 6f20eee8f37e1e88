// Decides what runs next. Sequences that are writing share a step, along with what is left of short prompts. Longer
// prompts are read a chunk at a time, and those sequences ride along, or else take turns with the chunks.
#include "base/numbers.h"
#include "session/encoding.h"

// A CPU adapter is never idle for long, so steps past the end of a reply would only be wasted.
static uint32_t steps_ahead(const scheduler *s) {
    const gnl_model *model = s->runner.model;
    uint32_t depth = gpu_capabilities(model->device)->queue_depth;
    return model->declared.caps.kind == GPU_CPU ? 1 : MIN(depth, SCHEDULER_MAX_AHEAD);
}

static sampled_step *next_step(scheduler *s) {
    return &s->steps[s->sent % SCHEDULER_MAX_AHEAD];
}

static uint32_t left_to_read(const sequence *q) {
    return q->phase == SEQUENCE_RUNNING && q->queued < q->given ? q->given - q->queued : 0;
}

static bool caller_lags(const sequence *q) {
    return q->known - q->taken >= steps_ahead(q->owner);
}

static bool wants_a_token(const sequence *q) {
    return q->phase == SEQUENCE_RUNNING && !left_to_read(q) && !q->drafting && q->queued + 1 < q->run_end &&
           !q->paused && !caller_lags(q);
}

static bool reads_in_shared_steps(const sequence *q) {
    const runner *r = &q->owner->runner;
    return scheduler_is_paged(q->owner) && !r->cache.recurrent && left_to_read(q) <= r->rows &&
           !spans_within(&q->claim.text, q->queued, left_to_read(q)).span_count;
}

// Moves the sequence on by `count` positions. The last one's logits will be in `row`, or with a draft, the first one's.
static step_entry take_entry(sequence *q, uint32_t count, uint32_t row) {
    scheduler *s = q->owner;
    step_entry entry = {.tokens = left_to_read(q) ? q->tokens + q->queued : NULL,
                        .position = q->queued,
                        .count = count,
                        .text = &q->claim.text,
                        .slot = q->slot,
                        .length = q->given,
                        .pages = q->claim.pages.pages};
    q->queued += count;
    q->last_step = ++s->step_count;
    entry.sampling = q->drafting ? SAMPLE_DRAFTS : SAMPLE_LAST;
    entry.sampling = left_to_read(q) ? SAMPLE_NONE : entry.sampling;
    entry.route = s->prefixes.policy->advance(&s->prefixes, &q->claim, q->slot, entry.position, progress_of(q));
    if (entry.sampling != SAMPLE_NONE) {
        sampled_step *step = next_step(s);
        uint32_t tokens = q->drafting ? count : 1;
        step->entries[step->count++] = (struct sampled_entry){q, row, q->queued + 1 - tokens, tokens};
        step->rows = row + tokens;
        s->unsampled = true;
    }
    return entry;
}

// Makes room for a token of each sequence that is writing, which may send any running one back in line.
static void reserve_tokens(scheduler *s) {
    for (sequence *q = s->oldest; q; q = q->newer)
        if (wants_a_token(q))
            scheduler_reserve(q, q->queued + 1);
}

// Returns how many entries, each with its row.
static uint32_t take_tokens(scheduler *s, step_entry *entries) {
    uint32_t count = 0;
    for (sequence *q = s->oldest; q; q = q->newer) {
        if (wants_a_token(q)) {
            entries[count] = take_entry(q, 1, count);
            count++;
        }
    }
    return count;
}

// Chunks are short while they keep others waiting, and shorter still when those cannot ride along.
static bool queue_chunk(sequence *q, bool others_wait, gnl_error *error) {
    runner *r = &q->owner->runner;
    step_entry entries[RUNNER_MAX_ROWS];
    bool riders = runner_takes_riders(r);
    uint32_t count = riders ? take_tokens(q->owner, entries) : 0, most = r->batch;
    if (others_wait)
        most = MIN(most, riders ? RUNNER_MEDIUM_BATCH : MAX(most / 4, RUNNER_SMALL_BATCH));
    entries[count] = take_entry(q, encoding_chunk_length(q, MIN(left_to_read(q), most - count)), count);
    // The turn was its request's, however many prompts that has.
    for (sequence *other = q->owner->oldest; other; other = other->newer)
        if (other->request == q->request)
            other->last_step = q->last_step;
    return encoding_send_rows(q, &entries[count], count, error) &&
           runner_queue_with_riders(r, entries, count + 1, error);
}

static bool queue_shared_step(scheduler *s, gnl_error *error) {
    step_entry entries[RUNNER_MAX_ROWS];
    uint32_t count = take_tokens(s, entries), rows = count;
    for (sequence *q = s->oldest; q; q = q->newer) {
        uint32_t tokens = reads_in_shared_steps(q) ? MIN(left_to_read(q), s->runner.rows - rows) : 0;
        rows += tokens;
        if (tokens)
            entries[count++] = take_entry(q, tokens, rows - 1);
    }
    return !count || runner_queue_rows(&s->runner, entries, count, error);
}

// ---- Speculation ----

// With several sequences, a step has no time to spare. Sets `decided` if no other step should be queued now.
static bool queue_drafts(scheduler *s, bool *decided, gnl_error *error) {
    sequence *q = s->oldest;
    if (!s->drafts || !q || q->newer || q->drafting || !drafts_suit(q))
        return true;
    // Accepted tokens arrive all at once. A plain step while the caller takes them would only hold up the next draft.
    *decided = caller_lags(q) || (q->mask && q->allowed != q->known);
    if (*decided)
        return true;
    uint32_t count = drafts_find(q);
    *decided = count > 0;
    if (count)
        draft_budget_spend(&s->budget, steps_ahead(s));
    // Draft tokens follow from the latest token, so the steps that ran ahead must come back first.
    s->budget.holding_back = count && q->queued >= q->known;
    if (!count || s->budget.holding_back || !scheduler_reserve(q, q->known + count))
        return true;
    q->given = q->known;
    q->drafting = true;
    const step_entry entry = take_entry(q, count + 1, 0);
    return runner_queue_rows(&s->runner, &entry, 1, error);
}

// ---- Choosing, sampling and submitting ----

// Leaves the queue empty if nothing can run now.
static bool queue_next(scheduler *s, gnl_error *error) {
    if (s->sent - s->collected >= steps_ahead(s))
        return true;
    next_step(s)->count = 0;
    scheduler_admit(s);
    bool decided = false;
    bool fine = queue_drafts(s, &decided, error);
    if (decided || !fine)
        return fine;
    reserve_tokens(s);
    sequence *reader = NULL;
    bool others_run = false, wants_turn = false;
    for (sequence *q = s->oldest; q; q = q->newer) {
        if (left_to_read(q) && !reads_in_shared_steps(q)) {
            reader = (!reader || q->last_step < reader->last_step) && encoding_is_ready(q) ? q : reader;
            continue;
        }
        others_run |= q->phase == SEQUENCE_RUNNING && !q->paused;
        wants_turn |= left_to_read(q) || (wants_a_token(q) && !runner_takes_riders(&s->runner));
    }
    s->read_last = reader && !(wants_turn && s->read_last);
    return s->read_last ? queue_chunk(reader, others_run, error) : queue_shared_step(s, error);
}

// Logits are copied by a submit of their own, which must come between the step and its sampler's results.
static bool can_sample(scheduler *s) {
    const sampled_step *step = next_step(s);
    for (const struct sampled_entry *entry = step->entries; entry < step->entries + step->count; entry++) {
        const sequence *q = entry->owner;
        if (q && q->mask && q->allowed != entry->index)
            return false;
        if (q && q->logits && (q->taken != entry->index || !replay_is_submitted(&s->runner.queue)))
            return false;
    }
    return true;
}

static bool prepare_to_sample(const runner *r, const struct sampled_entry *entry, gnl_error *error) {
    sequence *q = entry->owner;
    bool first = !q->settings_sent;
    q->settings_sent = true;
    sampler_settings settings = q->settings;
    settings.masked = settings.masked && !q->drafting; // draft tokens meet their masks on the host
    uint64_t row_bytes = r->model->info.vocabulary * sizeof(float);
    const gpu_work copy = {.readback = q->logits, .result = {r->logits.buffer, entry->row * row_bytes, row_bytes}};
    return (!(first || q->mask) || sampler_write_settings(&r->sampler, q->slot, &settings, q->mask, error)) &&
           (entry->index != q->given || sampler_write_state(&r->sampler, q->slot, q->tokens, q->given, error)) &&
           (!(first && q->settings.adjusted) ||
            sampler_write_adjustments(&r->sampler, q->slot, &q->settings, q->biases, q->bias_count,
                                      q->tokens + q->reply_start, q->given - q->reply_start, error)) &&
           (!q->logits || gpu_submit(r->model->device, &copy, error));
}

static bool queue_sampler(scheduler *s, gnl_error *error) {
    runner *r = &s->runner;
    const sampled_step *step = next_step(s);
    for (const struct sampled_entry *entry = step->entries; entry < step->entries + step->count; entry++)
        if (entry->owner && !prepare_to_sample(r, entry, error))
            return false;
    s->unsampled = false;
    r->queue.readback = step->results;
    r->queue.result = r->sampler.results;
    return runner_add_sampler(r, step->rows, error);
}

static bool fill_queue(scheduler *s, gnl_error *error) {
    gnl_device *device = s->runner.model->device;
    replay *queue = &s->runner.queue;
    while (replay_has_room(device)) {
        if (replay_is_submitted(queue) && !s->unsampled && !queue_next(s, error))
            return false;
        if (s->unsampled && can_sample(s) && !queue_sampler(s, error))
            return false;
        encoding_advance(s);
        // An encoder's pass is long, so its submits take turns with those of the steps.
        bool encodes = encoding_has_work(s) && (s->encoders_turn || replay_is_submitted(queue));
        if (!encodes && replay_is_submitted(queue))
            break;
        s->encoders_turn = !encodes;
        if (!(encodes ? encoding_submit(s, error) : replay_submit_some(queue, device, error)))
            return false;
        s->sent += !encodes && replay_is_submitted(queue) && queue->readback;
    }
    return true;
}

// A step counts as run once it is chosen. If its plan then found no memory, the next prompt must not rely on it.
bool scheduler_feed(scheduler *s, gnl_error *error) {
    if (fill_queue(s, error))
        return true;
    for (sequence *q = s->oldest; q; q = q->newer)
        if (q->phase == SEQUENCE_RUNNING)
            scheduler_release(q, SEQUENCE_WAITING);
    scheduler_truncate(s, 0);
    return false;
}
