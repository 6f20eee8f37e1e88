// What stands behind a gnl_graph of the public API.
#pragma once

#include "plan/replay.h"

// A buffer, and the number of graphs that use it.
typedef struct held_buffer {
    gpu_buffer *buffer;
    size_t holders;
    bool blank; // an output that has been neither computed nor written
} held_buffer;

typedef struct program {
    gnl_graph graph; // first, so that each converts to the other
    gnl_device *device;
    held_buffer **held;
    size_t held_count, held_capacity;
    plan *plan;
    size_t planned_nodes;
    replay queue;
    gpu_readback *readback;
    uint64_t readback_bytes;
    uint64_t staged_bytes; // written since the last flush
} program;

static inline program *program_of(gnl_graph *graph) {
    return (program *)graph;
}

// False, with its first failure, when the graph has one or is NULL.
bool program_is_sound(const gnl_graph *graph, gnl_error *error);
// Replaces the remedy that the layers below give for a size, which is meant for language models.
void program_advise(gnl_error *error);
// The graph's hold on the buffer of a lasting tensor.
held_buffer *program_held(const gnl_tensor *tensor);
// Gives up the graph's hold on its buffers.
void program_release_buffers(program *p);
