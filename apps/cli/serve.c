#define _DEFAULT_SOURCE
#include "base/numbers.h"
#include "catalog.h"
#include "commands.h"
#include "hub/platform.h"
#include "input.h"
#include "output.h"
#include "server/page.h"
#include "server/program.h"
#include "server/server.h"
#include "setup.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

// The front runs `gunnel serve --worker PATH NAME SHARE` for a model that it found, and `gunnel serve --survey` to
// learn of the device, each followed by its own arguments. SHARE is the tokens of the model's cache, or "alone".
static char worker_option[] = "--worker", survey_option[] = "--survey", alone[] = "alone";

enum { WORKER_WORDS = 4, KEEP_ALIVE_SECONDS = 300, TEXT_BODY_MIB = 8 };

typedef struct serve_job {
    server_desc front;
    worker_desc back;
    const char *key_path, *template_path, *pooling, *keep_alive;
    string_list models, hosts, origins;
    bool speculate_given;
    text key, chat_template;
    catalog offer;
    setup loaded;
} serve_job;

static bool read_options(serve_job *job, invocation *call, gnl_error *error) {
    server_desc *front = &job->front;
    *front = (server_desc){
        .host = "127.0.0.1", .port = 8080, .queue = 128, .idle_seconds = 60, .drain_seconds = 30, .stall_seconds = 120};
    const option table[] = {
        {"--host", "ADDRESS", OPTION_STRING, (void *)&front->host,
         .help = "where to listen (default: 127.0.0.1); off loopback, a key is needed"},
        {"--port", "PORT", OPTION_COUNT, &front->port, "default: 8080; 0 takes a free one", .most = 65535},
        {"--api-key", "KEY", OPTION_STRING, (void *)&front->key, .help = "clients must send it (or GUNNEL_API_KEY)"},
        {"--api-key-file", "FILE", OPTION_STRING, (void *)&job->key_path, .help = "read the key from FILE"},
        {"--allow-host", "NAME", OPTION_STRINGS, &job->hosts, .help = "another name of this server; may be repeated"},
        {"--allow-origin", "ORIGIN", OPTION_STRINGS, &job->origins,
         .help = "let pages of ORIGIN call the server; may be repeated"},
        {"--parallel", "N", OPTION_COUNT, &job->back.parallel,
         "replies at once (default: 16 on a discrete GPU, else 4)", .least = 1, .most = GNL_MAX_PARALLEL},
        {"--cache-tokens", "N", OPTION_COUNT, &job->back.cache_tokens,
         "the KV cache that they share (default: twice the context, if that fits)", .least = 1},
        {"--speculate", "N", OPTION_COUNT, &job->back.speculate,
         "for a reply that runs alone, draft up to N tokens a step (default: 7, while that pays)",
         .most = GNL_MAX_DRAFT_TOKENS, .given = &job->speculate_given},
        {"--keep-alive", "TIME", OPTION_STRING, (void *)&job->keep_alive,
         .help = "unload a model after being idle for 90s or 1h; -1 is never (default: 5m; never for one model)"},
        {"--alias", "NAME", OPTION_STRING, (void *)&job->back.model_name, .help = "the model's name in the API"},
        {"--chat-template", "FILE", OPTION_STRING, (void *)&job->template_path,
         .help = "a Jinja template to use in place of the model's"},
        {"--control", NULL, OPTION_FLAG, &job->back.control,
         .help = "in prompts of /v1/completions, read spellings such as <|im_end|> as control tokens"},
        {"--pooling", "KIND", OPTION_STRING, (void *)&job->pooling,
         .help = "for embeddings: mean, first or last token (default: the model's)"},
        {"--truncate", NULL, OPTION_FLAG, &job->back.truncate,
         .help = "for embeddings and reranking: cut texts that are longer than the context"},
        {"--allow-token-ids", NULL, OPTION_FLAG, &job->back.takes_ids,
         .help = "for embeddings: take token ids, which must be of this model's vocabulary"},
        {"--queue", "N", OPTION_COUNT, &front->queue, "requests that may wait (default: 128)", .most = 4096},
        {"--max-body", "MIB", OPTION_COUNT, &front->body_mib,
         "the largest request (default: 8; 32 for pictures or speech)", .least = 1,
         .most = GNL_MAX_REQUEST_BYTES >> 20},
        {"--idle-timeout", "SECONDS", OPTION_COUNT, &front->idle_seconds, "close a silent connection (default: 60)",
         .least = 1, .most = 86400},
        {"--drain-timeout", "SECONDS", OPTION_COUNT, &front->drain_seconds,
         "finish open requests after SIGTERM (default: 30)", .most = 86400},
        {"--stall-timeout", "SECONDS", OPTION_COUNT, &front->stall_seconds,
         "restart an engine that has stopped (default: 120)", .least = 1, .most = 86400},
        {"--log-requests", NULL, OPTION_FLAG, &front->log_requests,
         .help = "log each request's path, status and time; never its text"},
        {0},
    };
    call->models = &job->models;
    if (!options_parse(call, table, error) ||
        (job->pooling && !options_parse_pooling(call, job->pooling, &job->back.pooling, error)))
        return false;
    for (size_t i = 0; i < job->origins.count; i++) {
        const char *origin = job->origins.items[i], *scheme_end = strstr(origin, "://");
        if (strcmp(origin, "*") != 0 && (!scheme_end || strchr(scheme_end + 3, '/')))
            return MISUSE(call, error,
                          "--allow-origin takes a scheme, a host and any port, with no path, as in "
                          "https://example.org:3000; not '%s'",
                          origin);
    }
    if (job->keep_alive && !server_parse_duration(job->keep_alive, &front->keep_alive_seconds))
        return MISUSE(call, error, "--keep-alive takes seconds, a time such as 10m or 1h30m, or -1 for ever; not '%s'",
                      job->keep_alive);
    if (!job->speculate_given)
        job->back.speculate = GNL_SPECULATE_AUTO;
    front->hosts = (name_list){job->hosts.items, job->hosts.count};
    front->origins = (name_list){job->origins.items, job->origins.count};
    job->back.context = call->context;
    return true;
}

// ---- The front ----

static bool read_key(serve_job *job, invocation *call, gnl_error *error) {
    if (job->front.key && job->key_path)
        return MISUSE(call, error, "give --api-key or --api-key-file, not both");
    bool given = job->front.key || job->key_path;
    if (job->key_path && !input_read(job->key_path, &job->key, error))
        return false;
    if (job->front.key) {
        text_add(&job->key, job->front.key);
        // It lies in the program's arguments, which the process list shows and the worker inherits.
        memset((char *)job->front.key, '*', strlen(job->front.key));
    }
    if (!given)
        platform_variable("GUNNEL_API_KEY", &job->key);
    if (job->key.failed)
        return FAIL_MEMORY(error);
    if (!given && job->key.length == 0)
        return true;
    while (job->key.length && isspace((unsigned char)job->key.data[job->key.length - 1]))
        text_truncate(&job->key, job->key.length - 1);
    size_t start = strspn(text_string(&job->key), " \t\r\n"), end = start;
    while (end < job->key.length && isgraph((unsigned char)job->key.data[end]))
        end++;
    job->front.key = text_string(&job->key) + start;
    return (end == job->key.length && end > start) ||
           MISUSE(call, error,
                  "the API key must be one word of printable ASCII, such as `openssl rand -hex 32` prints");
}

static bool read_template(serve_job *job, gnl_error *error) {
    if (!job->template_path)
        return true;
    if (!input_template(job->template_path, &job->chat_template, error))
        return false;
    job->front.chat_template = text_string(&job->chat_template);
    return job->front.chat_template[strspn(job->front.chat_template, " \t\r\n")] ||
           FAIL(error, GNL_ERROR_FORMAT, "the chat template in %s is empty; give a file with a Jinja template",
                job->template_path);
}

static bool check_exposure(const server_desc *front, invocation *call, gnl_error *error) {
    bool loopback = false;
    return server_host_is_loopback(front->host, &loopback, error) &&
           (loopback || front->key ||
            MISUSE(call, error,
                   "other machines can reach %s, so it needs a key; set GUNNEL_API_KEY, --api-key-file or --api-key",
                   front->host));
}

static void announce(const char *url, uint32_t context) {
    char size[64] = "";
    if (context)
        snprintf(size, sizeof size, ", with a context of %u tokens", context);
    if (page_files->name)
        notice("ready%s: the chat page is at %s/ and the API at %s/v1", size, url, url);
    else
        notice("ready%s: the API is at %s/v1; this build has no chat page", size, url);
    printf("%s\n", url);
    fflush(stdout);
}

// `first`, and then the front's own. Release it with free.
static char **join_arguments(char *const *first, size_t count, char *const *own) {
    size_t own_count = 0;
    while (own[own_count])
        own_count++;
    char **all = (char **)calloc(2 + count + own_count + 1, sizeof *all);
    if (!all)
        return NULL;
    all[0] = "gunnel";
    all[1] = "serve";
    memcpy((void *)(all + 2), (const void *)first, count * sizeof *all);
    memcpy((void *)(all + 2 + count), (const void *)own, own_count * sizeof *all);
    return all;
}

// In a process of its own, as the front loads no driver.
static bool share_device(serve_job *job, char **arguments, gnl_error *error) {
    char **command_line = join_arguments((char *[]){survey_option}, 1, arguments);
    text report = {0};
    bool fine = command_line ? program_run(command_line, &report, error) : FAIL_MEMORY(error);
    free((void *)command_line);
    // A driver may write to stdout too.
    const char *start = strstr(text_string(&report), "{\"gpu\"");
    json_t *device = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    const char *name = NULL;
    json_int_t bytes = 0;
    int type = 0;
    fine = fine && (json_unpack(device, "{ss sI si}", "gpu", &name, "bytes", &bytes, "type", &type) == 0 ||
                    FAIL(error, GNL_ERROR_DEVICE, "the search for a GPU gave no answer; try `gunnel devices`"));
    const memory_pool pool = memory_pool_of((uint64_t)bytes, (gnl_device_type)type);
    const asked_sizes asked = {job->back.context, job->back.parallel, job->back.cache_tokens};
    fine = fine && catalog_share(&job->offer, name, pool, asked, error);
    job->front.memory_bytes = pool.bytes;
    json_decref(device);
    text_free(&report);
    return fine;
}

static bool check_options_suit_several(const serve_job *job, invocation *call, gnl_error *error) {
    const char *const given[][2] = {{job->back.model_name, "--alias"},
                                    {job->template_path, "--chat-template"},
                                    {job->pooling, "--pooling"},
                                    {call->lora, "--lora"}};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i][0])
            return MISUSE(call, error, "%s is for one model, and there are %zu; give that one a server of its own",
                          given[i][1], job->offer.count);
    return true;
}

// A phone's photo in base64 is over 8 MiB, and OpenAI takes recordings of 25 MB.
static uint32_t default_body_mib(const catalog *offer) {
    for (size_t i = 0; i < offer->count; i++) {
        const json_t *meta = json_object_get(offer->entries[i].listing, "meta");
        if (json_is_true(json_object_get(meta, "vision")) || json_is_true(json_object_get(meta, "transcriptions")))
            return GNL_MAX_REQUEST_BYTES >> 20;
    }
    return TEXT_BODY_MIB;
}

static bool serve_catalog(serve_job *job, char **arguments, gnl_error *error) {
    size_t count = job->offer.count;
    offered_model *models = calloc(count, sizeof *models);
    bool fine = models || FAIL_MEMORY(error);
    for (size_t i = 0; fine && i < count; i++) {
        catalog_entry *entry = &job->offer.entries[i];
        snprintf(entry->share_word, sizeof entry->share_word, "%u", entry->share.cache_tokens);
        char *const first[WORKER_WORDS] = {worker_option, entry->path, entry->name.data,
                                           count == 1 ? alone : entry->share_word};
        models[i] = (offered_model){entry->name.data, json_dumps(entry->listing, JSON_COMPACT), entry->share.bytes,
                                    join_arguments(first, WORKER_WORDS, arguments)};
        fine = (models[i].listing && models[i].worker_arguments) || FAIL_MEMORY(error);
    }
    job->front.models = models;
    job->front.model_count = (uint32_t)count;
    if (!job->keep_alive)
        job->front.keep_alive_seconds = count == 1 ? INFINITY : KEEP_ALIVE_SECONDS;
    if (!job->front.body_mib)
        job->front.body_mib = default_body_mib(&job->offer);
    job->front.log = notice_logger();
    job->front.on_ready = announce;
    fine = fine && server_run(&job->front, error);
    for (size_t i = 0; models && i < count; i++) {
        free((void *)models[i].listing);
        free((void *)models[i].worker_arguments);
    }
    free(models);
    return fine;
}

static bool run_front(serve_job *job, invocation *call, char **arguments, gnl_error *error) {
    return read_key(job, call, error) && check_exposure(&job->front, call, error) && read_template(job, error) &&
           catalog_gather(&job->offer, call, job->back.model_name, error) &&
           (job->offer.count == 1 ||
            (check_options_suit_several(job, call, error) && share_device(job, arguments, error))) &&
           serve_catalog(job, arguments, error);
}

// ---- Its children ----

static bool run_survey(const invocation *call, gnl_error *error) {
    gnl_adapter adapter;
    if (!gnl_device_choose(&(gnl_device_desc){.spec = call->device, .limits = call->limits}, &adapter, error))
        return false;
    json_t *report = json_pack("{ss sI si}", "gpu", adapter.name, "bytes",
                               (json_int_t)MIN(adapter.features.memory_bytes, INT64_MAX), "type", (int)adapter.id.type);
    bool written = report && json_dumpf(report, stdout, JSON_COMPACT) == 0;
    json_decref(report);
    return written || FAIL_MEMORY(error);
}

// `words` are those after --worker.
static bool run_worker(serve_job *job, worker *self, invocation *call, char **words, gnl_error *error) {
    if (!read_options(job, call, error))
        worker_give_up(self, error);
    call->model = words[0];
    job->back.model_name = words[1];
    job->back.shares_device = strcmp(words[2], alone) != 0;
    job->back.allotted_tokens = (uint32_t)strtoul(words[2], NULL, 10);
    if (!setup_find(&job->loaded, call, error) || !setup_begin_load(&job->loaded, call, error) ||
        !worker_prepare(self, job->loaded.device, job->loaded.model, &job->back, error) ||
        !setup_finish_load(&job->loaded, 0, error) || !worker_serve(self, error))
        worker_give_up(self, error);
    setup_close(&job->loaded);
    worker_disconnect(self);
    return true;
}

bool command_serve(invocation *call, gnl_error *error) {
    serve_job job = {0};
    char **arguments = call->arguments;
    size_t count = 0;
    while (arguments[count])
        count++;
    bool done = false;
    if (count >= WORKER_WORDS && strcmp(arguments[0], worker_option) == 0) {
        call->arguments += WORKER_WORDS;
        worker *self = worker_connect(error);
        done = self && run_worker(&job, self, call, arguments + 1, error);
    } else if (count && strcmp(arguments[0], survey_option) == 0) {
        call->arguments++;
        done = read_options(&job, call, error) && run_survey(call, error);
    } else {
        done = read_options(&job, call, error) && run_front(&job, call, arguments, error);
    }
    setup_close(&job.loaded);
    catalog_free(&job.offer);
    text_free(&job.key);
    text_free(&job.chat_template);
    return done;
}
