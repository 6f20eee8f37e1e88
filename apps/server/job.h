// One request inside the worker. It passes from thread to thread, so that the engine's does nothing slow: a pool reads
// it, the engine runs it, and the pool writes its reply.
#pragma once

#include "chat/openai/openai.h"
#include "server/channel.h"
#include "server/json_text.h"
#include "server/lanes.h"
#include "server/rest.h"
#include "server/server.h"

#include <stdatomic.h>

typedef struct job {
    uint64_t id;
    task task;
    text body;
    double arrived;
    atomic_bool cancelled;

    completion *completion;
    reply_rest rest;
    embeddings_request embeddings;
    float *vectors;
    size_t embedded; // texts so far

    text ignored;    // parameters
    json_t *reply;   // none after a stream
    text answer;     // the reply as text
    api_error error; // takes the reply's place
    completion_counts counts;
    text frames; // those that end it

    lane_work work;
    bool needs_engine;
    struct job *next; // in a job_line
} job;

// First in, first out. Zero is empty.
typedef struct job_line {
    job *first, *last;
} job_line;

void job_line_add(job_line *line, job *item);
// NULL when there is none.
job *job_line_take(job_line *line);

// What jobs read, on any thread.
typedef struct served_model {
    gnl_model *model;
    completer *completer;                // NULL when the model writes no text
    const char *chat_template;           // NULL is the model's own
    uint32_t context, embedding_context; // 0 for what the model does not do
    worker_desc desc;
} served_model;

// Checks the body and tokenizes it. True when the rest is the engine's; otherwise the job has its reply or its error.
bool job_read(job *self, const served_model *served);
// About how many bytes job_write has yet to write.
size_t job_reply_bytes(const job *self, const served_model *served);
// Fills in `frames`.
void job_write(job *self, const served_model *served);
void job_free(job *self);
