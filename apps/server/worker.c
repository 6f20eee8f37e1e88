// The worker's threads. The main one turns the engine's loop. A courier owns the channel and the jobs, and hands the
// slow work on text to a pool. They meet only in the mailbox, so a full pipe or a huge prompt stalls no reply.
#define _DEFAULT_SOURCE
#include "base/array.h"
#include "platform/platform.h"
#include "server/batcher.h"

#include <signal.h>
#include <stdlib.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { CLOSING_MILLISECONDS = 3000 }; // the time for a tidy exit, once the front has let go

struct worker {
    batcher batch; // other threads only read `batch.served`

    // The courier's.
    uv_thread_t courier;
    uv_loop_t loop;
    lanes pool;
    channel front;
    uv_timer_t deadline;
    job **jobs;
    size_t job_count, job_capacity;
    bool closing;

    // The mailbox.
    uv_mutex_t lock;
    uv_cond_t wake_engine;
    uv_async_t wake_courier;
    job_line arrived, finished;
    text frames;
    text chat_template; // set once, before `has_template`
    bool has_template, engine_may_end, courier_may_end;
};

// ---- The courier ----

static void release_engine_if_done(worker *self) {
    uv_mutex_lock(&self->lock);
    self->engine_may_end = self->closing && self->job_count == 0;
    if (self->engine_may_end)
        uv_cond_signal(&self->wake_engine);
    uv_mutex_unlock(&self->lock);
}

static worker *worker_of(const lane_work *work) {
    return work->request.loop->data;
}

static void send_frames(worker *self, job *item) {
    size_t at = 0;
    while (self->jobs[at] != item)
        at++;
    self->jobs[at] = self->jobs[--self->job_count];
    channel_send(&self->front, &item->frames);
    job_free(item);
    release_engine_if_done(self);
}

static void write_reply(lane_work *work) {
    job_write(work->user);
}

static void send_reply(lane_work *work) {
    job *item = work->user;
    if (!item->frames.length)
        write_reply(work); // a cancel kept it from running
    send_frames(worker_of(work), item);
}

// The end of a stream, or an error, is short, and need not wait in the pool.
static void conclude(worker *self, job *item) {
    size_t bytes = item->cancelled ? 0 : job_reply_bytes(item);
    if (bytes) {
        item->work = (lane_work){.run = write_reply, .after = send_reply, .bytes = bytes, .user = item};
        lanes_add(&self->pool, &item->work);
    } else {
        job_write(item);
        send_frames(self, item);
    }
}

static void read_request(lane_work *work) {
    job *item = work->user;
    item->needs_engine = job_read(item, &worker_of(work)->batch.served);
}

static void hand_to_engine(lane_work *work) {
    worker *self = worker_of(work);
    job *item = work->user;
    if (item->ignored.length) {
        text notice = {0};
        frame_append(&notice, (frame){FRAME_IGNORED, 0, item->id, {item->ignored.data, item->ignored.length}});
        channel_send(&self->front, &notice);
    }
    if (!item->needs_engine || item->cancelled) {
        conclude(self, item);
        return;
    }
    uv_mutex_lock(&self->lock);
    job_line_add(&self->arrived, item);
    uv_cond_signal(&self->wake_engine);
    uv_mutex_unlock(&self->lock);
}

static void cancel(job *item) {
    item->cancelled = true;
    lanes_cancel(&item->work);
}

static void exit_now(uv_timer_t *deadline) {
    (void)deadline;
    _Exit(EXIT_FAILURE);
}

static void on_broken(void *user) {
    worker *self = user;
    if (self->closing)
        return;
    self->closing = true;
    uv_read_stop((uv_stream_t *)&self->front.pipe);
    uv_timer_start(&self->deadline, exit_now, CLOSING_MILLISECONDS, 0);
    for (size_t i = 0; i < self->job_count; i++)
        cancel(self->jobs[i]);
    release_engine_if_done(self);
}

static void take_request(worker *self, const frame *request) {
    text receipt = {0};
    frame_append(&receipt, (frame){.kind = FRAME_TAKEN, .id = request->id});
    channel_send(&self->front, &receipt);
    bool has_room = !self->closing && ARRAY_RESERVE(self->jobs, self->job_capacity, self->job_count + 1);
    job *item = has_room ? calloc(1, sizeof *item) : NULL;
    if (!item) {
        on_broken(self);
        return;
    }
    self->jobs[self->job_count++] = item;
    item->id = request->id;
    item->endpoint = endpoint_at(request->code);
    item->arrived = platform_seconds();
    text_append(&item->body, request->payload.data, request->payload.length);
    item->work = (lane_work){.run = read_request, .after = hand_to_engine, .bytes = item->body.length, .user = item};
    lanes_add(&self->pool, &item->work);
}

static void take_template(worker *self, span source) {
    uv_mutex_lock(&self->lock);
    text_append(&self->chat_template, source.data, source.length);
    self->has_template = true;
    uv_cond_signal(&self->wake_engine);
    uv_mutex_unlock(&self->lock);
}

static void on_frame(void *user, const frame *next) {
    worker *self = user;
    if (next->kind == FRAME_TEMPLATE)
        take_template(self, next->payload);
    if (next->kind == FRAME_REQUEST)
        take_request(self, next);
    for (size_t i = 0; next->kind == FRAME_CANCEL && i < self->job_count; i++)
        if (self->jobs[i]->id == next->id)
            cancel(self->jobs[i]);
}

static void empty_mailbox(uv_async_t *wake) {
    worker *self = wake->loop->data;
    uv_mutex_lock(&self->lock);
    text frames = self->frames;
    job_line finished = self->finished;
    bool ends = self->courier_may_end;
    self->frames = (text){0};
    self->finished = (job_line){0};
    uv_mutex_unlock(&self->lock);
    channel_send(&self->front, &frames);
    for (job *item; (item = job_line_take(&finished));)
        conclude(self, item);
    if (ends) {
        uv_close((uv_handle_t *)&self->front.pipe, NULL);
        uv_close((uv_handle_t *)&self->deadline, NULL);
        uv_close((uv_handle_t *)wake, NULL);
    }
}

static void run_courier(void *user) {
    worker *self = user;
    channel_listen(&self->front);
    uv_run(&self->loop, UV_RUN_DEFAULT);
}

// ---- The engine's thread ----

static void post(worker *self) {
    batcher *batch = &self->batch;
    if (!batch->frames.length && !batch->frames.failed && !batch->finished.first)
        return;
    uv_mutex_lock(&self->lock);
    text_append(&self->frames, text_string(&batch->frames), batch->frames.length);
    self->frames.failed |= batch->frames.failed;
    for (job *item; (item = job_line_take(&batch->finished));)
        job_line_add(&self->finished, item);
    uv_mutex_unlock(&self->lock);
    text_truncate(&batch->frames, 0);
    uv_async_send(&self->wake_courier);
}

// Sleeps while there is nothing to do, but no longer than the front expects. False when it is time to end.
static bool take_arrivals(worker *self) {
    bool idle = batcher_is_idle(&self->batch);
    uv_mutex_lock(&self->lock);
    if (idle && !self->arrived.first && !self->engine_may_end)
        (void)uv_cond_timedwait(&self->wake_engine, &self->lock, 500 * UINT64_C(1000000));
    job_line arrived = self->arrived;
    self->arrived = (job_line){0};
    bool goes_on = !self->engine_may_end;
    uv_mutex_unlock(&self->lock);
    for (job *item; (item = job_line_take(&arrived));)
        batcher_add(&self->batch, item);
    return goes_on;
}

typedef struct load_report {
    gnl_engine_info load;
    double sent;
} load_report;

static void report_load(batcher *batch, load_report *last) {
    gnl_engine_info load = gnl_engine_describe(batch->served.engine);
    double now = platform_seconds();
    if (load.running == last->load.running && load.waiting == last->load.waiting && now - last->sent < 0.4)
        return;
    *last = (load_report){load, now};
    frame_append(&batch->frames, (frame){.kind = FRAME_LOAD, .payload = {(const char *)&load, sizeof load}});
}

static bool turn_engine(worker *self, gnl_error *error) {
    batcher *batch = &self->batch;
    load_report report = {0};
    while (take_arrivals(self)) {
        if (!batcher_poll(batch, error))
            return false;
        report_load(batch, &report);
        post(self);
        gnl_engine_yield(batch->served.engine);
    }
    return true;
}

bool worker_prepare(worker *self, gnl_device *device, gnl_model *model, const worker_desc *desc, gnl_error *error) {
    uv_mutex_lock(&self->lock);
    while (!self->has_template)
        uv_cond_wait(&self->wake_engine, &self->lock);
    uv_mutex_unlock(&self->lock);
    const char *chat_template = self->chat_template.length ? self->chat_template.data : NULL;
    self->batch.served = (served_model){.device = device, .model = model, .desc = *desc};
    return (!self->chat_template.failed || FAIL_MEMORY(error)) && batcher_open(&self->batch, chat_template, error);
}

bool worker_serve(worker *self, gnl_error *error) {
    batcher *batch = &self->batch;
    json_t *listing = batcher_describe_model(batch);
    if (!listing)
        return FAIL_MEMORY(error);
    text described = {0};
    json_append(&described, listing);
    json_decref(listing);
    load_report report = {0};
    report_load(batch, &report);
    frame_append(&batch->frames, (frame){FRAME_READY, report.load.parallel, 0, {described.data, described.length}});
    batch->frames.failed |= described.failed;
    text_free(&described);
    post(self);
    if (!turn_engine(self, error))
        return false;
    batcher_close(batch);
    return true;
}

worker *worker_connect(gnl_error *error) {
    // A terminal or a service manager signals both processes, and only the front knows when the last reply is out.
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL); // ends even a process that is stopped
    prctl(PR_SET_NAME, "gunnel-worker");
#endif
    json_object_seed(0);
    worker *self = calloc(1, sizeof *self);
    if (!self) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    self->front = (channel){.on_frame = on_frame, .on_broken = on_broken, .user = self};
    bool connected = uv_guess_handle(CHANNEL_DESCRIPTOR) == UV_NAMED_PIPE && uv_loop_init(&self->loop) == 0 &&
                     uv_mutex_init(&self->lock) == 0 && uv_cond_init(&self->wake_engine) == 0 &&
                     uv_timer_init(&self->loop, &self->deadline) == 0 &&
                     uv_async_init(&self->loop, &self->wake_courier, empty_mailbox) == 0 &&
                     uv_pipe_init(&self->loop, &self->front.pipe, 0) == 0 &&
                     uv_pipe_open(&self->front.pipe, CHANNEL_DESCRIPTOR) == 0;
    self->loop.data = self;
    self->pool.loop = &self->loop;
    if (connected && uv_thread_create(&self->courier, run_courier, self) == 0)
        return self;
    free(self);
    error_set(error, GNL_ERROR_IO, "a worker has no channel to its server; only `gunnel serve` itself starts one");
    return NULL;
}

void worker_give_up(worker *self, const gnl_error *cause) {
    frame_append(&self->batch.frames, (frame){.kind = FRAME_FAILED, .payload = {(const char *)cause, sizeof *cause}});
    post(self);
    uv_thread_join(&self->courier);
    _Exit(EXIT_FAILURE);
}

void worker_disconnect(worker *self) {
    uv_mutex_lock(&self->lock);
    self->courier_may_end = true;
    uv_async_send(&self->wake_courier);
    uv_mutex_unlock(&self->lock);
    uv_thread_join(&self->courier);
    uv_loop_close(&self->loop);
    uv_cond_destroy(&self->wake_engine);
    uv_mutex_destroy(&self->lock);
    text_free(&self->front.received);
    text_free(&self->chat_template);
    free((void *)self->jobs);
    free(self);
}
