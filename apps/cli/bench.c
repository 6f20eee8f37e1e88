// Times the same calls that run makes: every token is sampled and reaches the host.
#include "base/numbers.h"
#include "bench_profile.h"
#include "bench_streams.h"
#include "commands.h"
#include "output.h"
#include "platform/platform.h"
#include "setup.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_REPETITIONS = 1000,
    SPARE_CACHE_TOKENS = 64, // two pages for each stream, so that none has to wait
};

typedef struct bench_job {
    count_list prompts, replies, depths, streams;
    uint32_t repetitions, batch;
    bool profile, json;
    const char *trace_path;
    profiler profiler;
    setup loaded;    // with an engine if there are `streams`, and otherwise a session
    int32_t *tokens; // random, one for each place in the context
    json_t *results;
} bench_job;

// Either `prompt` or `reply` is zero.
typedef struct bench_test {
    uint32_t prompt, reply, depth;
    uint32_t streams;
} bench_test;

typedef struct spread {
    double mean, deviation;
} spread;

static uint32_t largest(const count_list *list) {
    uint32_t most = 0;
    for (size_t i = 0; i < list->count; i++)
        most = MAX(most, list->items[i]);
    return most;
}

static spread spread_of(const double *samples, uint32_t count) {
    double mean = 0, squares = 0;
    for (uint32_t i = 0; i < count; i++)
        mean += samples[i] / count;
    for (uint32_t i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    return (spread){mean, count > 1 ? sqrt(squares / (count - 1)) : 0};
}

static bool make_tokens(bench_job *job, uint32_t count, gnl_error *error) {
    job->tokens = calloc(count, sizeof *job->tokens);
    if (!job->tokens)
        return FAIL_MEMORY(error);
    uint32_t vocabulary = gnl_model_describe(job->loaded.model)->vocabulary;
    for (uint32_t i = 0; i < count; i++)
        job->tokens[i] = (int32_t)(span_hash((span){(const char *)&i, sizeof i}) % vocabulary);
    return true;
}

static bool time_once(const bench_job *job, bench_test test, double *seconds, gnl_error *error) {
    if (job->loaded.engine)
        return time_streams(job->loaded.engine, (streams_test){job->tokens, test.streams, test.depth + 1, test.reply},
                            seconds, error);
    gnl_session *session = job->loaded.session;
    const gnl_request request = {
        .prompt = job->tokens,
        .prompt_length = (size_t)test.depth + MAX(test.prompt, 1),
        .max_tokens = MAX(test.reply, 1),
        .ignore_end = true,
    };
    gnl_session_truncate(session, test.depth);
    double started = platform_seconds();
    if (!gnl_session_start(session, &request, error))
        return false;
    uint32_t produced = 0;
    for (gnl_piece piece = {0}; piece.finish == GNL_FINISH_NONE; produced++)
        if (!gnl_session_next(session, &piece, error))
            return false;
    *seconds = platform_seconds() - started;
    return produced == request.max_tokens ||
           FAIL(error, GNL_ERROR_LIMIT, "the reply ended after %" PRIu32 " of %" PRIu32 " tokens; raise -c", produced,
                request.max_tokens);
}

static gnl_session_info memory_of(const bench_job *job) {
    if (job->loaded.session)
        return gnl_session_describe(job->loaded.session);
    gnl_engine_info info = gnl_engine_describe(job->loaded.engine);
    return (gnl_session_info){.context = info.context, .cache_bytes = info.cache_bytes, .work_bytes = info.work_bytes};
}

static json_t *describe(const bench_job *job, bench_test test, const double *seconds) {
    double rates[MAX_REPETITIONS];
    json_t *samples_ts = json_array(), *samples_ns = json_array();
    for (uint32_t i = 0; i < job->repetitions; i++) {
        rates[i] = (test.prompt + test.reply) * test.streams / seconds[i];
        json_array_append_new(samples_ts, json_real(rates[i]));
        json_array_append_new(samples_ns, json_integer((json_int_t)(seconds[i] * 1e9)));
    }
    spread rate = spread_of(rates, job->repetitions), time = spread_of(seconds, job->repetitions);
    const gnl_model_info *model = gnl_model_describe(job->loaded.model);
    gnl_session_info session = memory_of(job);
    // clang-format off
    return json_pack("{ss ss so? so? ss sI sI sI sI sI sI sI sI sI sI sI sf sf so so}",
        "version", gnl_version(),
        "backends", "WebGPU",
        "gpu_info", json_string(gnl_device_name(job->loaded.device)),
        "model_filename", json_string(job->loaded.path),
        "model_type", model->architecture,
        "model_n_params", (json_int_t)model->parameters,
        "weight_bytes", (json_int_t)model->weight_bytes,
        "cache_bytes", (json_int_t)session.cache_bytes,
        "work_bytes", (json_int_t)session.work_bytes,
        "n_ctx", (json_int_t)session.context,
        "n_prompt", (json_int_t)test.prompt,
        "n_gen", (json_int_t)test.reply,
        "n_depth", (json_int_t)test.depth,
        "n_parallel", (json_int_t)test.streams,
        "avg_ns", (json_int_t)(time.mean * 1e9),
        "stddev_ns", (json_int_t)(time.deviation * 1e9),
        "avg_ts", rate.mean,
        "stddev_ts", rate.deviation,
        "samples_ns", samples_ns,
        "samples_ts", samples_ts);
    // clang-format on
}

static bool run_test(bench_job *job, bench_test test, gnl_error *error) {
    if (test.prompt == 0 && test.reply == 0)
        return true;
    // The first run compiles the kernels and fills the cache up to the depth, and is not counted.
    double seconds[1 + MAX_REPETITIONS] = {0};
    for (uint32_t i = 0; i <= job->repetitions; i++)
        if (!time_once(job, test, &seconds[i], error))
            return false;
    json_t *result = describe(job, test, seconds + 1);
    if (json_array_append_new(job->results, result) != 0)
        return FAIL_MEMORY(error);
    char name[32];
    int length = snprintf(name, sizeof name, "%s%" PRIu32, test.prompt ? "pp" : "tg", test.prompt + test.reply);
    if (test.streams > 1)
        snprintf(name + length, sizeof name - (size_t)length, "x%" PRIu32, test.streams);
    const profiled_step step = {test.streams, MAX(test.prompt, 1), test.depth};
    if ((job->profile || job->trace_path) && !profiler_add(&job->profiler, &job->loaded, step, name, result, error))
        return false;
    if (!job->json) {
        printf("%-8s %6" PRIu32 " %12.2f +/- %.2f\n", name, test.depth,
               json_number_value(json_object_get(result, "avg_ts")),
               json_number_value(json_object_get(result, "stddev_ts")));
        profiler_print(result);
    }
    return output_flush(error);
}

static bool run_tests(bench_job *job, gnl_error *error) {
    if (!job->json)
        printf("%-8s %6s %12s\n", "test", "depth", "tokens/s");
    for (size_t d = 0; d < job->depths.count; d++) {
        uint32_t depth = job->depths.items[d];
        for (size_t i = 0; i < job->prompts.count; i++)
            if (!run_test(job, (bench_test){.prompt = job->prompts.items[i], .depth = depth, .streams = 1}, error))
                return false;
        for (size_t i = 0; i < job->replies.count; i++)
            for (size_t s = 0; s < MAX(job->streams.count, 1); s++)
                if (!run_test(job, (bench_test){0, job->replies.items[i], depth, MAX(job->streams.items[s], 1)}, error))
                    return false;
    }
    gnl_session_info session = memory_of(job);
    notice("[GPU memory: weights %.1f MiB, KV cache %.1f MiB, work %.1f MiB]",
           (double)gnl_model_describe(job->loaded.model)->weight_bytes / MIB, (double)session.cache_bytes / MIB,
           (double)session.work_bytes / MIB);
    return (!job->json || output_json(json_incref(job->results), error)) &&
           (!job->trace_path || profiler_write_trace(&job->profiler, job->trace_path, error));
}

static bool open_context(bench_job *job, uint32_t context, uint32_t streams, gnl_error *error) {
    if (!streams)
        return setup_open_session(&job->loaded, context, job->batch, error);
    uint64_t cache_tokens = ((uint64_t)context + SPARE_CACHE_TOKENS) * streams;
    const gnl_engine_desc desc = {.context = context,
                                  .parallel = streams,
                                  .cache_tokens = (uint32_t)MIN(cache_tokens, UINT32_MAX),
                                  .batch = job->batch,
                                  .use = GNL_USE_TEXT};
    job->loaded.engine = gnl_engine_create(job->loaded.model, &desc, error);
    return job->loaded.engine != NULL;
}

bool command_bench(invocation *call, gnl_error *error) {
    bench_job job = {.prompts = {{512}, 1}, .replies = {{128}, 1}, .depths = {{0}, 1}, .repetitions = 5};
    const option table[] = {
        {"--n-prompt", "N,...", OPTION_COUNTS, &job.prompts, "tokens to prefill; 0 skips (default: 512)",
         .letter = 'p'},
        {"--n-gen", "N,...", OPTION_COUNTS, &job.replies, "tokens to generate; 0 skips (default: 128)", .letter = 'n'},
        {"--n-depth", "N,...", OPTION_COUNTS, &job.depths, "tokens already in the cache (default: 0)", .letter = 'd'},
        {"--repetitions", "N", OPTION_COUNT, &job.repetitions, "timed runs after the warm-up (default: 5)", 'r',
         .least = 1, .most = MAX_REPETITIONS},
        {"--batch", "N", OPTION_COUNT, &job.batch, "prompt tokens per step", .least = 1},
        {"--parallel", "N,...", OPTION_COUNTS, &job.streams,
         .help = "write N replies at once, as serve does; skips -p"},
        {"--profile", NULL, OPTION_FLAG, &job.profile, .help = "also time each kernel of one step"},
        {"--trace", "FILE", OPTION_STRING, (void *)&job.trace_path, .help = "the same, and write a trace for Perfetto"},
        {"--json", NULL, OPTION_FLAG, &job.json, .help = "print JSON, with llama-bench's keys"},
        {0},
    };
    if (!options_parse(call, table, error))
        return false;
    uint32_t streams = largest(&job.streams);
    if (streams)
        job.prompts.count = 0;
    if (streams > GNL_MAX_PARALLEL)
        return MISUSE(call, error, "--parallel takes at most %d", GNL_MAX_PARALLEL);
    uint32_t longest = MAX(largest(&job.prompts), largest(&job.replies));
    uint32_t needed = largest(&job.depths) + longest + 1;
    if (longest == 0)
        return MISUSE(call, error, "-p and -n are both 0, which leaves nothing to measure");
    if (call->context && call->context < needed)
        return MISUSE(call, error, "these tests need a context of %" PRIu32 ", but -c is %" PRIu32, needed,
                      call->context);

    job.results = json_array();
    job.loaded.no_tokenizer = streams > 0;
    bool done = setup_find(&job.loaded, call, error) && setup_load(&job.loaded, call, error) &&
                open_context(&job, MAX(call->context, needed), streams, error) &&
                make_tokens(&job, needed + streams, error) && run_tests(&job, error);
    setup_close(&job.loaded);
    json_decref(job.results);
    profiler_free(&job.profiler);
    free(job.tokens);
    return done;
}
