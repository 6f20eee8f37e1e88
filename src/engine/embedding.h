// Replies that give embeddings or scores. They share the device with those that write, and their only event is the
// last.
#pragma once

#include "engine/reply.h"

// Fails unless the engine gives embeddings or scores.
bool embedding_check_engine(const gnl_engine *engine, api_error *error);
// Any thread may call it. `texts` has its items, its count of at least one, its vectors and `truncate` set.
gnl_reply *embedding_prepare(gnl_engine *engine, reply_texts texts, api_error *error);
// As it is submitted: checks its texts, and builds their plan unless a step is under way. Sets the reply's `failure`.
bool embedding_begin(gnl_reply *reply);
// Takes the vectors that have arrived, and submits more texts. It fails only when the device has.
bool embedding_poll(gnl_engine *engine, gnl_error *error);
