// The exports for a rerank request. core_stop and then core_end_embedding end it.
#include "protocols/cohere/rerank.h"

#include "../core.h"

// Checks it, and builds its plan.
const char *EXPORT(core_start_rerank)(core *c, const char *request, const char *model_name) {
    return core_status(core_need_embedder(c) &&
                       core_prepare(c, c->embedding.engine, &cohere_rerank, request, model_name) &&
                       gnl_reply_submit(c->request->reply, &c->error));
}

const char *EXPORT(core_poll_rerank)(core *c) {
    return core_poll(c, c->embedding.engine);
}
