#include "base/numbers.h"
#include "chat/request.h"
#include "commands.h"
#include "formats/file_names.h"
#include "hub/hub.h"
#include "hub/platform.h"
#include "input.h"
#include "output.h"
#include "server/page.h"
#include "server/server.h"
#include "session/scheduler.h"
#include "setup.h"

#include <ctype.h>
#include <stdlib.h>

// The front runs `gunnel serve --worker PATH`, followed by its own arguments. PATH is the model that it found.
static char worker_option[] = "--worker";

typedef struct serve_job {
    server_desc front;
    worker_desc back;
    const char *key_path, *template_path, *pooling;
    string_list hosts, origins;
    text key, chat_template, name;
    setup loaded;
} serve_job;

static bool read_options(serve_job *job, invocation *call, gnl_error *error) {
    server_desc *front = &job->front;
    *front = (server_desc){.host = "127.0.0.1",
                           .port = 8080,
                           .queue = 128,
                           .body_mib = 8,
                           .idle_seconds = 60,
                           .drain_seconds = 30,
                           .stall_seconds = 120};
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
         "replies at once (default: 16 on a discrete GPU, else 4)", .least = 1, .most = SCHEDULER_MAX_PARALLEL},
        {"--cache-tokens", "N", OPTION_COUNT, &job->back.cache_tokens,
         "the KV cache that they share (default: twice the context)", .least = 1},
        {"--speculate", "N", OPTION_COUNT, &job->back.speculate,
         "for a reply that runs alone, draft up to N tokens a step; try 7", .most = SCHEDULER_MAX_DRAFTS},
        {"--alias", "NAME", OPTION_STRING, (void *)&job->back.model_name, .help = "the model's name in the API"},
        {"--chat-template", "FILE", OPTION_STRING, (void *)&job->template_path,
         .help = "a Jinja template to use in place of the model's"},
        {"--control", NULL, OPTION_FLAG, &job->back.control,
         .help = "in prompts of /v1/completions, read spellings such as <|im_end|> as control tokens"},
        {"--pooling", "KIND", OPTION_STRING, (void *)&job->pooling,
         .help = "for embeddings: mean, first or last token (default: the model's)"},
        {"--truncate", NULL, OPTION_FLAG, &job->back.truncate,
         .help = "for embeddings: cut texts that are longer than the context"},
        {"--allow-token-ids", NULL, OPTION_FLAG, &job->back.takes_ids,
         .help = "for embeddings: take token ids, which must be of this model's vocabulary"},
        {"--queue", "N", OPTION_COUNT, &front->queue, "requests that may wait (default: 128)", .most = 4096},
        {"--max-body", "MIB", OPTION_COUNT, &front->body_mib, "the largest request (default: 8)", .least = 1,
         .most = CHAT_MAX_REQUEST_BYTES >> 20},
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

static void announce(const char *url) {
    if (page_files->name)
        notice("ready: the chat page is at %s/ and the API at %s/v1", url, url);
    else
        notice("ready: the API is at %s/v1; this build has no chat page", url);
    printf("%s\n", url);
    fflush(stdout);
}

static bool run_front(serve_job *job, invocation *call, char **arguments, gnl_error *error) {
    if (!read_key(job, call, error) || !check_exposure(&job->front, call, error) || !read_template(job, error) ||
        !setup_find(&job->loaded, call, error))
        return false;
    char *first[] = {"gunnel", "serve", worker_option, job->loaded.path};
    size_t count = 0;
    while (arguments[count])
        count++;
    char **all = (char **)calloc(COUNT_OF(first) + count + 1, sizeof *all);
    if (!all)
        return FAIL_MEMORY(error);
    memcpy((void *)all, (void *)first, sizeof first);
    memcpy((void *)(all + COUNT_OF(first)), (void *)arguments, count * sizeof *all);
    job->front.worker_arguments = all;
    job->front.log = notice_logger();
    job->front.on_ready = announce;
    bool served = server_run(&job->front, error);
    free((void *)all);
    return served;
}

// ---- The worker ----

// Clients see it, so it tells nothing of the folders around the model.
static const char *default_name(const char *model, text *name) {
    if (hub_is_spec(model))
        return model + strlen("hf:");
    size_t end = strlen(model), start = 0;
    while (end > 1 && strchr("/\\", model[end - 1]))
        end--;
    for (start = end; start > 0 && !strchr("/\\", model[start - 1]);)
        start--;
    text_append(name, model + start, end - start);
    shard_name shard;
    if (shard_name_parse(text_string(name), ".gguf", &shard))
        text_truncate(name, shard.stem_length);
    else if (name_ends_with(text_string(name), ".gguf"))
        text_truncate(name, name->length - strlen(".gguf"));
    return strspn(text_string(name), ".") < name->length ? name->data : "model";
}

static bool run_worker(serve_job *job, worker *self, invocation *call, const char *path, gnl_error *error) {
    if (!read_options(job, call, error))
        worker_give_up(self, error);
    if (!job->back.model_name)
        job->back.model_name = default_name(call->model, &job->name);
    call->model = path;
    if (!setup_find(&job->loaded, call, error) || !setup_begin_load(&job->loaded, call, error) ||
        !worker_prepare(self, job->loaded.model, &job->back, error) || !setup_finish_load(&job->loaded, 0, error) ||
        !worker_serve(self, error))
        worker_give_up(self, error);
    setup_close(&job->loaded);
    worker_disconnect(self);
    return true;
}

bool command_serve(invocation *call, gnl_error *error) {
    serve_job job = {0};
    char **arguments = call->arguments;
    bool done = false;
    if (arguments[0] && arguments[1] && strcmp(arguments[0], worker_option) == 0) {
        call->arguments += 2;
        worker *self = worker_connect(error);
        done = self && run_worker(&job, self, call, arguments[1], error);
    } else {
        done = read_options(&job, call, error) && run_front(&job, call, arguments, error);
    }
    setup_close(&job.loaded);
    text_free(&job.key);
    text_free(&job.chat_template);
    text_free(&job.name);
    return done;
}
