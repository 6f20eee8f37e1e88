// Replies that give embeddings or scores. They share the device with those that write, and their only event is the
// last.
#pragma once

#include "engine/reply.h"

// Any thread may call it. `texts` has its items, its count of at least one, its vectors and `truncate` set.
gnl_reply *embedding_prepare(gnl_engine *engine, reply_texts texts, api_error *error);
// Takes the vectors that have arrived, and submits more texts. It fails only when the device has.
bool embedding_poll(gnl_engine *engine, gnl_error *error);
