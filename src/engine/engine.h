// The inside of an engine. Nothing in this folder blocks: src/native waits for it.
#pragma once

#include "grammar/token_index.h"
#include "session/scheduler.h"

struct gnl_engine {
    // These never change, so any thread may read them.
    gnl_model *model;
    char *chat_template;                 // NULL is the model's own
    scheduler *scheduler;                // NULL when the model writes no text
    gnl_embedder *embedder;              // NULL when it gives no embeddings
    uint32_t context, embedding_context; // of those two
    gnl_pooling pooling;                 // as it was asked for
    gnl_transcriber *transcriber;        // a model of speech has this in place of both

    token_index *index;      // built when first needed
    gnl_reply *first, *last; // those that are under way
    size_t resting;          // of those, the ones that rest while they have slots
    size_t texts_in_step;    // for the embedder, until the GPU is done with them
    gnl_reply *embedding;    // whose texts those are; NULL once it no longer wants them
    uint64_t news;           // goes up whenever a reply gains events, or fails
    bool stepped;            // at the latest poll the GPU had finished some work, or a reply had given it none
    double stepped_at;       // when it last had, by platform_seconds
};
