// Embeddings. A step takes whole texts, laid end to end. Nothing here blocks.
#pragma once

#include "models/model.h"
#include "plan/replay.h"

enum { EMBEDDER_STEP_TEXTS = 256 }; // the most

struct gnl_embedder {
    gnl_model *model;
    gnl_embedder_desc desc; // with its defaults filled in
    uint32_t batch;         // texts are added to a step until it has this many tokens
    uint32_t rows;          // of the plan, which is built again when a call needs more
    plan *plan;
    gpu_range inputs, vectors;
    uint32_t *staging; // the host's copy of `inputs`
    replay queue;
    gpu_readback *readback;
};

// Fails unless the model scores `pairs`, or without that, is not one that does.
bool embedder_check_use(const gnl_model *model, bool pairs, gnl_error *error);
// Turns 0 into the model's width, and fails for a number that the model does not allow.
bool embedder_settle_dimensions(const gnl_model *model, uint32_t *dimensions, gnl_error *error);
// For the steps that follow. GNL_POOLING_UNSTATED is the model's own.
bool embedder_set_pooling(gnl_embedder *embedder, gnl_pooling pooling, gnl_error *error);
// Checks the texts, and readies a plan for them.
bool embedder_prepare(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, gnl_error *error);
// Queues a step for the first few of those texts, and sets `taken` to their number.
bool embedder_queue(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, size_t *taken, gnl_error *error);
// Writes their vectors or scores, of `desc.dimensions` values each, once the queue has run and its readback has
// arrived.
bool embedder_collect(const gnl_embedder *embedder, size_t taken, float *vectors, gnl_error *error);
