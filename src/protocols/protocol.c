#include "protocols/protocol.h"

#include "engine/reply.h"
#include "protocols/ignored.h"

#include <stdlib.h>

static bool name_skipped_keywords(protocol_request *request, api_error *error) {
    json_t *names = request->reply ? reply_rules_skipped(&request->reply->request.rules) : json_object();
    bool fine = names != NULL;
    ignored_collect(&request->ignored, names, " ");
    json_decref(names);
    return fine || FAIL_MEMORY(&error->cause);
}

protocol_request *protocol_prepare(gnl_engine *engine, const protocol_desc *desc, api_error *error) {
    protocol_request *request = calloc(1, desc->codec->size);
    if (!request) {
        (void)FAIL_MEMORY(&error->cause);
        return NULL;
    }
    request->codec = desc->codec;
    if (request->codec->read(request, engine, desc, error) && name_skipped_keywords(request, error))
        return request;
    protocol_free(request);
    return NULL;
}

bool protocol_submit(protocol_request *request, api_error *error) {
    return reply_submit(request->reply, error);
}

// A stream opens at once, so that the client knows its request was accepted.
static bool open_once(protocol_request *request, json_t *chunks) {
    if (request->opened)
        return true;
    request->opened = true;
    request->usage = (gnl_usage){.choices = request->reply->choice_count,
                                 .prompt_tokens = reply_usage(request->reply).prompt_tokens};
    return !request->stream || !request->codec->open || request->codec->open(request, chunks);
}

bool protocol_poll(protocol_request *request, json_t *chunks, bool *done, api_error *error) {
    *done = false;
    if (!open_once(request, chunks))
        return FAIL_MEMORY(&error->cause);
    for (gnl_event event; !*done;) {
        if (!reply_next(request->reply, &event, error))
            return false;
        if (event.kind == GNL_EVENT_NONE)
            break;
        request->usage = event.usage;
        if (request->codec->hear && !request->codec->hear(request, &event, chunks))
            return FAIL_MEMORY(&error->cause);
        *done = event.kind == GNL_EVENT_DONE;
    }
    return true;
}

void protocol_release(protocol_request *request) {
    if (request->reply)
        request->usage = reply_usage(request->reply);
    gnl_reply_free(request->reply);
    request->reply = NULL;
}

void protocol_free(protocol_request *request) {
    if (!request)
        return;
    protocol_release(request);
    if (request->codec->clear)
        request->codec->clear(request);
    text_free(&request->answer);
    text_free(&request->kept);
    text_free(&request->ignored);
    free(request);
}
