// One request inside the worker. It passes from thread to thread, so that the engine's does nothing slow: a pool reads
// it, the engine runs it, and the pool writes its reply.
#pragma once

#include "base/json_text.h"
#include "protocols/registry.h"
#include "server/channel.h"
#include "server/lanes.h"
#include "server/server.h"

#include <stdatomic.h>

typedef struct job {
    uint64_t id;
    const endpoint *endpoint;
    text body;
    double arrived;
    atomic_bool cancelled;

    protocol_request *request;
    bool done; // the engine has made all of its reply
    size_t chunks_sent;
    double heard_from; // when it last sent some, or began
    text ignored;      // parameters
    api_error error;   // takes the reply's place
    text frames;       // those that end it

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
    gnl_device *device;
    gnl_model *model;
    gnl_engine *engine;
    gnl_engine_info sizes; // as the engine began
    worker_desc desc;
} served_model;

// Checks the body and tokenizes it. True when the rest is the engine's; otherwise the job has its reply or its error.
bool job_read(job *self, const served_model *served);
// Appends the frames of a stream's next chunks, and empties the array. `scratch` saves allocations.
void job_pass_chunks(job *self, json_t *chunks, text *scratch, text *frames);
// About how many bytes job_write has yet to write.
size_t job_reply_bytes(const job *self);
// Fills in `frames`.
void job_write(job *self);
void job_free(job *self);
