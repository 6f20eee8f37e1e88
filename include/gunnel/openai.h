// OpenAI's JSON over an engine, as `gunnel serve` speaks it: for bindings, and for servers of your own.
//
// Prepare a request and submit it. Then repeat gnl_engine_wait, and gnl_openai_next until it has nothing more.
#ifndef GUNNEL_OPENAI_H
#define GUNNEL_OPENAI_H

#include "engine.h"
#include "speech.h"

// One request and its reply. Free it before its engine.
typedef struct gnl_openai gnl_openai;

typedef enum gnl_openai_route {
    GNL_OPENAI_CHAT,           // /chat/completions
    GNL_OPENAI_COMPLETIONS,    // /completions
    GNL_OPENAI_EMBEDDINGS,     // /embeddings
    GNL_OPENAI_TRANSCRIPTIONS, // /audio/transcriptions; text, SRT and VTT come as a JSON string
    GNL_OPENAI_TRANSLATIONS,   // /audio/translations
    GNL_OPENAI_RERANK,         // /rerank, in Cohere's shape
} gnl_openai_route;

// Its strings are copied.
typedef struct gnl_openai_desc {
    gnl_openai_route route;
    const char *request_json; // the body
    const char *model_name;   // for the reply's "model"; NULL is the model's architecture
    bool control;             // spellings in a "prompt" become control tokens; for trusted text only
    bool truncate;            // cut long texts for embeddings and reranking, unless the request says otherwise
    bool takes_ids;           // the "input" of embeddings may be token ids
    gnl_recording *recording; // the "file" of the two audio routes, which is borrowed until the request is freed
} gnl_openai_desc;

// As gnl_reply_prepare and gnl_reply_submit, so any thread may call the first.
GNL_API gnl_openai *gnl_openai_prepare(gnl_engine *engine, const gnl_openai_desc *desc, gnl_error *error);
GNL_API bool gnl_openai_submit(gnl_openai *request, gnl_error *error);
// The request's parameters that gunnel does not know, percent-encoded and separated by ", ". Empty when there are none.
GNL_API const char *gnl_openai_ignored(const gnl_openai *request);

// Sets `json` to the next chunk of a stream, or to the whole of any other reply, or to NULL when nothing is ready. The
// text is valid until the next call. Sets `done` once nothing more follows, which may be along with the last text.
GNL_API bool gnl_openai_next(gnl_openai *request, const char **json, bool *done, gnl_error *error);
// Also ends its reply, finished or not.
GNL_API void gnl_openai_free(gnl_openai *request);

#endif
