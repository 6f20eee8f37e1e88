// Queues a runner's plans with their inputs.
#include "session/step_inputs.h"
#include "session/step_plans.h"

static bool write_inputs(const runner *r, size_t first, size_t end, gnl_error *error) {
    const gpu_range range = {r->inputs.buffer, first * sizeof *r->staging, (end - first) * sizeof *r->staging};
    return first == end || gpu_write(r->model->device, range, r->staging + first, error);
}

static bool write_pages(const runner *r, const step_entry *entry, gnl_error *error) {
    size_t start = page_table_start(r) + (size_t)entry->slot * r->slot_pages, same = 0;
    size_t count = CEIL_DIV(entry->position + entry->count, ATTENTION_PAGE);
    while (same < count && r->staging[start + same] == entry->pages[same])
        same++;
    memcpy(r->staging + start + same, entry->pages + same, (count - same) * sizeof *entry->pages);
    return write_inputs(r, start + same, start + count, error);
}

static bool write_route(runner *r, const state_route *route, gnl_error *error) {
    if (!r->cache.recurrent || memcmp(&r->route_sent, route, sizeof *route) == 0)
        return true;
    r->route_sent = *route;
    return gpu_write(r->model->device, r->route, route, error);
}

static void set_row(const runner *r, step_plan shape, uint32_t row, const uint32_t fields[ROW_FIELDS]) {
    for (row_field field = 0; field < ROW_FIELDS; field++)
        r->staging[row_field_start(r, field, shape.rows) + row] = fields[field];
}

static void set_output(const runner *r, output_field field, uint32_t output, uint32_t value) {
    r->staging[output_field_start(r, field) + output] = value;
}

// ---- Spans ----

static spanned_text spans_of(const step_entry *entry, uint32_t first, uint32_t count) {
    return entry->text ? spans_within(entry->text, first, count) : (spanned_text){0};
}

static uint32_t columns_of(const runner *r, const encoded_span *view) {
    const vision_info *info = model_vision(r->model, NULL);
    return view->width / (info->patch_size * info->merge);
}

// With M-RoPE, a view takes only as many positions as its longer side has rows.
static uint32_t positions_saved(const runner *r, const encoded_span *view) {
    uint32_t columns = columns_of(r, view);
    return nn_has_grid_rope(&r->model->declared) ? view->count - MAX(columns, view->count / columns) : 0;
}

// By the spans that end before the entry.
static uint32_t shift_of(const runner *r, const step_entry *entry) {
    const spanned_text earlier = spans_of(entry, 0, entry->position);
    uint32_t shift = 0;
    for (size_t i = 0; i < earlier.span_count; i++)
        if (earlier.spans[i].first + earlier.spans[i].count <= entry->position)
            shift += positions_saved(r, &earlier.spans[i]);
    return shift;
}

// Turns the fields of a token's row into those of the view's row at that position.
static void set_span_fields(const runner *r, const encoded_span *view, uint32_t row, uint32_t fields[ROW_FIELDS]) {
    uint32_t index = fields[ROW_POSITION] - view->first, columns = columns_of(r, view);
    fields[ROW_TOKEN] = r->model->shape.span_token;
    fields[ROW_SPAN_ROW] = row;
    fields[ROW_SPAN_LAST_KEY] = attention_ahead(fields[ROW_POSITION], view->count - 1 - index);
    fields[ROW_GRID_PLACE] = grid_place(index / columns, index % columns);
    fields[ROW_ROTARY] -= nn_has_grid_rope(&r->model->declared) ? index : 0;
}

bool runner_write_encoded(const runner *r, uint32_t output, uint32_t first_row, uint32_t count, const float *values,
                          gnl_error *error) {
    uint64_t row_bytes = r->model->shape.width * sizeof *values;
    const gpu_range rows = {r->encoded.buffer, ((uint64_t)output * r->span_batch + first_row) * row_bytes,
                            count * row_bytes};
    return gpu_write(r->model->device, rows, values, error);
}

// ---- Steps ----

static void stage_rows(const runner *r, step_plan shape, uint32_t first_row, const step_entry *entry, bool rides) {
    uint32_t shift = shift_of(r, entry);
    for (uint32_t i = 0; i < entry->count; i++) {
        uint32_t position = entry->position + i;
        uint32_t page = r->slot_pages ? entry->pages[position / ATTENTION_PAGE] : 0;
        uint32_t fields[ROW_FIELDS] = {[ROW_TOKEN] = entry->tokens ? (uint32_t)entry->tokens[i] : UINT32_MAX,
                                       [ROW_POSITION] = position,
                                       [ROW_PLACE] = page * ATTENTION_PAGE + position % ATTENTION_PAGE,
                                       [ROW_SLOT] = entry->slot,
                                       [ROW_LENGTH] = MAX(entry->length, position + 1),
                                       [ROW_CHUNK_POSITION] = rides ? UINT32_MAX : position,
                                       [ROW_ROTARY] = position - shift,
                                       [ROW_SPAN_ROW] = UINT32_MAX,
                                       [ROW_SPAN_LAST_KEY] = rides ? UINT32_MAX : position};
        const encoded_span *view = spans_of(entry, position, 1).spans;
        if (view)
            set_span_fields(r, view, first_row + i, fields);
        if (view && position + 1 == view->first + view->count)
            shift += positions_saved(r, view);
        set_row(r, shape, first_row + i, fields);
    }
}

// A chunk's step has a row of logits for each entry, and a step of rows has one for each of those.
static void stage_outputs(const runner *r, step_plan shape, uint32_t first_row, const step_entry *entry, bool rides) {
    uint32_t last_row = first_row + entry->count - 1, output = shape.kind == PLAN_ROWS ? last_row : first_row;
    for (uint32_t i = 0; entry->sampling == SAMPLE_DRAFTS && i < entry->count; i++)
        set_output(r, OUTPUT_TARGET, first_row + i, sampler_draft_target(entry->slot, i));
    if (entry->sampling == SAMPLE_LAST)
        set_output(r, OUTPUT_TARGET, output, entry->slot);
    set_output(r, OUTPUT_ROW, output, last_row);
    set_output(r, OUTPUT_POSITION, output, entry->position + entry->count - 1);
    if (rides) {
        set_output(r, OUTPUT_RIDER_ROW, output, last_row);
        set_output(r, OUTPUT_RIDER_POSITION, output, entry->position);
    }
}

static uint32_t count_rows(const step_entry *entries, uint32_t count) {
    uint32_t rows = 0;
    for (uint32_t i = 0; i < count; i++)
        rows += entries[i].count;
    return rows;
}

static bool queue_step(runner *r, step_plan shape, const step_entry *entries, uint32_t count, gnl_error *error) {
    // Padding has a position that writes no cache row and sees none.
    static const uint32_t padding[ROW_FIELDS] = {[ROW_POSITION] = UINT32_MAX,
                                                 [ROW_PLACE] = UINT32_MAX,
                                                 [ROW_CHUNK_POSITION] = UINT32_MAX,
                                                 [ROW_SPAN_ROW] = UINT32_MAX,
                                                 [ROW_SPAN_LAST_KEY] = UINT32_MAX};
    replay_reset(&r->queue);
    memset(r->staging, 0xff, output_field_start(r, OUTPUT_FIELDS) * sizeof *r->staging);
    r->staging[INPUT_CHUNK_SLOT] = entries[count - 1].slot;
    uint32_t used = 0;
    for (const step_entry *entry = entries; entry < entries + count; used += entry++->count) {
        if (r->slot_pages && !write_pages(r, entry, error))
            return false;
        bool rides = shape.kind == PLAN_CHUNK && entry + 1 < entries + count;
        stage_rows(r, shape, used, entry, rides);
        stage_outputs(r, shape, used, entry, rides);
    }
    for (uint32_t row = used; row < shape.rows; row++)
        set_row(r, shape, row, padding);
    nn_cache_will_write(&r->cache, entries->position, entries->count);
    const plan *steps = runner_plan(r, shape, error);
    if (!steps || !replay_add(&r->queue, steps, used, error) || !write_route(r, &entries->route, error))
        return false;
    if (plan_reads_the_sampler(r, shape)) {
        if (!entries->tokens)
            return true;
        const sampler_state state = {.token = (uint32_t)entries->tokens[0], .position = entries->position};
        const gpu_range start = {r->sampler.state.buffer, 0, offsetof(sampler_state, unused)};
        if (!gpu_write(r->model->device, start, &state, error))
            return false;
    }
    return write_inputs(r, 0, row_field_start(r, shape.spans ? ROW_FIELDS : ROW_GRID_PLACE, shape.rows), error);
}

bool runner_queue_rows(runner *r, const step_entry *entries, uint32_t count, gnl_error *error) {
    uint32_t depth = 0;
    for (uint32_t i = 0; i < count; i++)
        depth = MAX(depth, entries[i].position + entries[i].count);
    step_plan shape = plan_for_rows(r, count_rows(entries, count), depth);
    shape.shifted = plan_reads_the_sampler(r, shape) && shift_of(r, entries);
    return queue_step(r, shape, entries, count, error);
}

bool runner_queue_with_riders(runner *r, const step_entry *entries, uint32_t count, gnl_error *error) {
    uint32_t rows = count_rows(entries, count);
    const step_entry *chunk = &entries[count - 1];
    if (spans_of(chunk, chunk->position, chunk->count).span_count)
        return queue_step(r, plan_for_spans(r, rows, count > 1), entries, count, error);
    if (rows == 1)
        return runner_queue_rows(r, entries, 1, error);
    return queue_step(r, plan_for_chunk(r, rows, count > 1), entries, count, error);
}

bool runner_queue_chunk(runner *r, const step_entry *entry, gnl_error *error) {
    return runner_queue_with_riders(r, entry, 1, error);
}

bool runner_queue_all_logits(runner *r, const step_entry *entry, gpu_range *logits, gnl_error *error) {
    uint64_t row_bytes = r->model->info.vocabulary * sizeof(float);
    bool many = entry->count > 1;
    if (many && !r->all_logits.buffer && !runner_create_range(r, &r->all_logits, r->logits_batch * row_bytes, error))
        return false;
    *logits = (gpu_range){many ? r->all_logits.buffer : r->logits.buffer, 0, entry->count * row_bytes};
    const step_plan shape = {.kind = PLAN_ALL_LOGITS, .rows = r->logits_batch};
    return many ? queue_step(r, shape, entry, 1, error) : runner_queue_rows(r, entry, 1, error);
}

bool runner_add_sampler(runner *r, uint32_t rows, gnl_error *error) {
    const plan *steps = runner_plan(r, plan_for_sampler(r), error);
    return steps && replay_add(&r->queue, steps, rows, error);
}
