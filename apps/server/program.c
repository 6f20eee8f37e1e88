#define _DEFAULT_SOURCE
#include "server/program.h"

#include "base/numbers.h"

int program_spawn(uv_loop_t *loop, uv_process_t *process, uv_process_options_t options) {
    char path[4096];
    size_t length = sizeof path;
    options.file = uv_exepath(path, &length) == 0 ? path : options.args[0];
#ifdef __linux__
    // It stays this very program after an upgrade has replaced its file; another version's frames may differ.
    options.file = options.file == path ? "/proc/self/exe" : options.file;
#endif
    return uv_spawn(loop, process, &options);
}

typedef struct child {
    uv_process_t process;
    uv_pipe_t pipe;
    text *output;
    int64_t status;
    int signal_number;
    char block[1024];
} child;

static void lend_block(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    child *self = pipe->loop->data;
    *buffer = uv_buf_init(self->block, sizeof self->block);
}

static void on_output(uv_stream_t *pipe, ssize_t length, const uv_buf_t *buffer) {
    child *self = pipe->loop->data;
    if (length > 0)
        text_append(self->output, buffer->base, (size_t)length);
}

static void on_end(uv_process_t *process, int64_t status, int signal_number) {
    child *self = process->loop->data;
    self->status = status;
    self->signal_number = signal_number;
}

bool program_run(char **arguments, text *output, gnl_error *error) {
    uv_loop_t loop;
    if (uv_loop_init(&loop) != 0)
        return FAIL(error, GNL_ERROR_IO, "cannot start the server; raise the limit on open files");
    child self = {.output = output};
    loop.data = &self;
    uv_pipe_init(&loop, &self.pipe, 0);
    uv_stdio_container_t streams[] = {
        {UV_IGNORE, {0}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&self.pipe}},
        {UV_INHERIT_FD, {.fd = 2}},
    };
    int refusal =
        program_spawn(&loop, &self.process,
                      (uv_process_options_t){
                          .exit_cb = on_end, .args = arguments, .stdio_count = COUNT_OF(streams), .stdio = streams});
    if (!refusal)
        uv_read_start((uv_stream_t *)&self.pipe, lend_block, on_output);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&self.process, NULL);
    uv_close((uv_handle_t *)&self.pipe, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    if (refusal)
        return FAIL(error, GNL_ERROR_IO, "cannot run gunnel again to look for the GPU: %s", uv_strerror(refusal));
    if (self.signal_number)
        return FAIL(error, GNL_ERROR_DEVICE, "the search for a GPU was ended by signal %d; try `gunnel devices`",
                    self.signal_number);
    if (self.status)
        *error = (gnl_error){.status = GNL_ERROR_DEVICE};
    return self.status == 0 && (!output->failed || FAIL_MEMORY(error));
}
