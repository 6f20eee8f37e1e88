// A reply from its request to its last event. This is the one driver of replies, under every host and protocol.
#pragma once

#include "engine/choice.h"
#include "engine/engine.h"
#include "engine/rest.h"

typedef enum reply_phase { REPLY_PREPARED, REPLY_UNDER_WAY, REPLY_OVER } reply_phase;

// What a reply that gives embeddings has in place of choices.
typedef struct reply_texts {
    const gnl_tokens *items; // these two are borrowed, or lie in the request's memory
    float *vectors;
    size_t count, embedded;
    size_t tokens; // of the embedded ones, less what was cut
    bool truncate;
    bool pairs;          // of a query and a document, each of which gets a score
    uint32_t dimensions; // as in gnl_embedding_desc, as is the next
    gnl_pooling pooling;
} reply_texts;

struct gnl_reply {
    gnl_engine *engine;
    gnl_reply *previous, *next; // while it is under way
    reply_phase phase;
    reply_request request;
    choice *choices;
    size_t choice_count;
    reply_texts texts;
    gnl_transcription *transcription; // in place of choices: see speech.h

    event_queue events;
    api_error failure; // follows the events
    reply_rest rest;
    bool has_tokens;
    double start_time, first_token_time, last_token_time;
};

// As the public functions of these names, with a fuller error.
gnl_reply *reply_prepare(gnl_engine *engine, const gnl_reply_desc *desc, const request_extras *extras,
                         api_error *error);
bool reply_submit(gnl_reply *reply, api_error *error);
bool reply_next(gnl_reply *reply, gnl_event *event, api_error *error);
gnl_usage reply_usage(const gnl_reply *reply);

// ---- For the engine ----

// Builds the engine's `index`, unless it has one.
bool reply_index_tokens(gnl_engine *engine, gnl_error *error);
// Turns the tokens that have arrived into events. Call it between scheduler_collect and scheduler_feed.
void reply_advance(gnl_reply *reply, double now);
// Gives up its place. It has failed if `failure` is set, and is otherwise done.
void reply_end(gnl_reply *reply);
// Puts a reply that is under way behind all others.
void reply_go_last(gnl_reply *reply);
// The choices that wait, and are not in the scheduler's line yet.
uint32_t reply_held_back(const gnl_reply *reply);
// Whether any choice has a slot.
bool reply_is_running(const gnl_reply *reply);
// Lets the first `awake` of its unfinished choices write, and pauses the others.
void reply_pause(gnl_reply *reply, size_t awake);
