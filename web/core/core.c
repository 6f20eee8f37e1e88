// The module's state, and what src/platform would give natively.
#define _DEFAULT_SOURCE
#include "core.h"

#include "platform/platform.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int64_t platform_local_time(void) {
    return (int64_t)host_local_time();
}

double platform_seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

uint64_t platform_random(void) {
    uint64_t bits = 0;
    getentropy(&bits, sizeof bits);
    return bits;
}

const char *core_answer(core *c, json_t *value) {
    free(c->answer);
    c->answer = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!c->answer)
        (void)FAIL_MEMORY(&c->error);
    return c->answer;
}

core *EXPORT(core_create)(void) {
    json_object_seed((uint32_t)platform_random() | 1);
    return calloc(1, sizeof(core));
}

// Answers with the context.
const char *EXPORT(core_open_engine)(core *c, uint32_t context, uint32_t batch) {
    const gnl_model_info *model = gnl_model_describe(c->model);
    if (model->transcribes)
        return core_answer(c, json_integer(model->context));
    if (model->writes_text) {
        const gnl_engine_desc desc = {.context = context, .batch = batch, .use = GNL_USE_TEXT};
        c->writer = gnl_engine_create(c->model, &desc, &c->error);
        if (!c->writer || !gnl_engine_compile(c->writer, 0, &c->error))
            return NULL;
        c->context = gnl_engine_describe(c->writer).context;
    } else {
        c->context = context;
        if (!core_need_embedder(c))
            return NULL;
        c->context = gnl_engine_describe(c->embedding.engine).embedding_context;
    }
    return core_answer(c, json_integer(c->context));
}

void EXPORT(core_close_engines)(core *c) {
    c->detached = c->request != NULL;
    if (c->detached)
        gnl_reply_detach(c->request->reply);
    core_end_logits(c);
    core_end_embedding(c, false);
#ifndef GNL_CHAT_ONLY
    core_end_transcription(c, false);
#endif
    gnl_engine_free(c->writer);
    c->writer = NULL;
}
