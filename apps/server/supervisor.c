#define _DEFAULT_SOURCE
#include "server/supervisor.h"

#include "base/numbers.h"
#include "server/program.h"

#include <signal.h>

enum {
    PATIENT_STARTS = 3, // requests wait through so many failed starts
    FIRST_PAUSE_MILLISECONDS = 250,
    LONGEST_PAUSE_MILLISECONDS = 30000,
    LOADING_STALLS = 10, // loading may take so many times the stall limit
    EXIT_SECONDS = 5,    // for a worker that was let go
};

static const char *name_of(const supervisor *self) {
    return self->desc->models[self->model].name;
}

static void note_cause(supervisor *self, const char *format, long long number) {
    if (self->cause.status == GNL_OK)
        error_set(&self->cause, GNL_ERROR_DEVICE, format, number);
}

static void report_failing(supervisor *self) {
    gnl_error trouble;
    error_set(&trouble, GNL_ERROR_DEVICE, "the engine cannot start%s: %s", self->has_served ? " again yet" : "",
              self->cause.message);
    relay_give_up(self->relay, self->model, &trouble);
}

// The next worker starts only now, when the last one has given the GPU's memory back.
static void on_handle_closed(supervisor *self) {
    if (--self->open_handles > 0)
        return;
    text_free(&self->channel.received);
    uv_async_send(self->relay->wake);
    if (self->dismissed)
        return;
    self->has_failed = true;
    self->lacked_memory = self->cause.status == GNL_ERROR_MEMORY;
    self->failed_starts = self->ready ? 0 : self->failed_starts + 1;
    if (self->failed_starts >= PATIENT_STARTS)
        report_failing(self);
    unsigned pause = self->failed_starts ? FIRST_PAUSE_MILLISECONDS << MIN(self->failed_starts - 1, 8) : 0;
    self->starts_at = uv_now(self->process.loop) + MIN(pause, LONGEST_PAUSE_MILLISECONDS);
    if (!server_has_one_model(self->desc))
        log_write(&self->desc->log, GNL_LOG_WARNING, "%s: %s", name_of(self), self->cause.message);
    else if (self->has_served)
        log_write(&self->desc->log, GNL_LOG_WARNING, "%s; starting a new worker", self->cause.message);
}

static void on_process_closed(uv_handle_t *process) {
    on_handle_closed(process->data);
}

static void on_pipe_closed(uv_handle_t *pipe) {
    const channel *closed = pipe->data;
    on_handle_closed(closed->user);
}

static void let_go(void *user) {
    supervisor *self = user;
    if (self->lost)
        return;
    self->lost = true;
    self->silent_seconds = 0;
    const gnl_error unknown = {GNL_ERROR_DEVICE, "its process ended"};
    relay_lose_worker(self->relay, self->model, self->cause.status == GNL_OK ? &unknown : &self->cause);
    uv_close((uv_handle_t *)&self->channel.pipe, on_pipe_closed);
}

static void kill_worker(supervisor *self) {
    if (self->running)
        uv_process_kill(&self->process, SIGKILL);
    let_go(self);
}

// Its last frames may still be in the pipe, which is read to its end.
static void on_exit_of_worker(uv_process_t *process, int64_t status, int signal_number) {
    supervisor *self = process->data;
    self->running = false;
    self->silent_seconds = 0;
    if (signal_number)
        note_cause(self, "the worker was ended by signal %lld", signal_number);
    else
        note_cause(self, "the worker exited with status %lld", status);
    uv_close((uv_handle_t *)process, on_process_closed);
}

static void log_ready(const supervisor *self) {
    json_t *listing = relay_listing(self->relay, self->model);
    json_int_t context = json_integer_value(json_object_get(json_object_get(listing, "meta"), "n_ctx"));
    json_decref(listing);
    log_write(&self->desc->log, GNL_LOG_INFO, "%s is ready%s, with a context of %u tokens", name_of(self),
              self->has_failed ? " again" : "", (unsigned)context);
}

static void on_frame(void *user, const frame *next) {
    supervisor *self = user;
    self->silent_seconds = 0;
    if (next->kind == FRAME_FAILED) {
        memcpy(&self->cause, next->payload.data, sizeof self->cause);
        kill_worker(self);
        return;
    }
    relay_receive(self->relay, self->model, next);
    if (next->kind != FRAME_READY)
        return;
    if (self->has_served || !server_has_one_model(self->desc))
        log_ready(self);
    self->ready = self->has_served = true;
    self->has_failed = self->lacked_memory = false;
}

// Ticks are counted, and the clock is not read, so that a machine that slept or a stopped server loses no worker.
void supervisor_tick(supervisor *self) {
    if (self->open_handles == 0)
        return;
    unsigned silence = ++self->silent_seconds, limit = self->desc->stall_seconds;
    if (self->lost || !self->running) {
        if (silence >= (self->ready ? EXIT_SECONDS : 1))
            kill_worker(self);
        // A process that hangs in its driver may outlast even SIGKILL.
        if (self->dismissed && silence == 2 * EXIT_SECONDS && self->running) {
            self->running = false;
            uv_close((uv_handle_t *)&self->process, on_process_closed);
        } else if (silence == limit + EXIT_SECONDS) {
            report_failing(self);
        }
    } else if (self->ready
                   ? silence > limit
                   : (self->has_served || !server_has_one_model(self->desc)) && silence > limit * LOADING_STALLS) {
        note_cause(self, "the worker showed no sign of life for %lld s", silence - 1);
        kill_worker(self);
    }
}

void supervisor_start(supervisor *self, uv_loop_t *loop) {
    if (self->has_failed)
        relay_count_restart(self->relay);
    self->channel = (channel){.on_frame = on_frame, .on_broken = let_go, .user = self};
    uv_pipe_init(loop, &self->channel.pipe, 0);
    self->channel.pipe.data = &self->channel;
    uv_stdio_container_t streams[CHANNEL_DESCRIPTOR + 1] = {
        {UV_IGNORE, {0}},
        {UV_INHERIT_FD, {.fd = 2}}, // stdout is for the front's own result
        {UV_INHERIT_FD, {.fd = 2}},
        {UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE | UV_NONBLOCK_PIPE,
         {.stream = (uv_stream_t *)&self->channel.pipe}},
    };
    const uv_process_options_t options = {
        .exit_cb = on_exit_of_worker,
        .args = self->desc->models[self->model].worker_arguments,
        .stdio_count = COUNT_OF(streams),
        .stdio = streams,
    };
    int refusal = program_spawn(loop, &self->process, options);
    self->process.data = self;
    self->open_handles = 2;
    self->running = refusal == 0;
    self->ready = self->lost = self->dismissed = false;
    self->silent_seconds = 0;
    self->cause = (gnl_error){0};
    if (self->running) {
        const char *source = self->desc->chat_template;
        text first = {0};
        frame_append(&first, (frame){.kind = FRAME_TEMPLATE, .payload = span_of(source ? source : "")});
        channel_listen(&self->channel);
        channel_send(&self->channel, &first);
        return;
    }
    error_set(&self->cause, GNL_ERROR_IO, "cannot run gunnel again as a worker: %s", uv_strerror(refusal));
    uv_close((uv_handle_t *)&self->process, on_process_closed);
    let_go(self);
}

void supervisor_forward(supervisor *self) {
    text frames = {0};
    relay_take_outgoing(self->relay, self->model, self->held_from, &frames);
    if (self->ready && !self->lost)
        channel_send(&self->channel, &frames);
    text_free(&frames);
}

void supervisor_dismiss(supervisor *self) {
    if (!supervisor_is_present(self))
        return;
    self->dismissed = true;
    self->failed_starts = 0;
    if (self->ready)
        let_go(self);
    else
        kill_worker(self);
}
