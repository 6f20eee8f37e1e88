// A graph with every decision made: an array of pipelines and bind groups to replay.
#pragma once

#include "kernel/kernel.h"
#include "plan/placement.h"
#include "plan/work.h"

typedef struct plan_step {
    const char *label;
    gpu_pipeline *pipeline;
    gpu_bindings *bindings;
    kernel_grid grid;
    bool batched;
    double cost; // for all rows
    step_work work;
} plan_step;

typedef struct plan {
    gnl_device *device;
    plan_step *steps;
    size_t step_count;
    bool tensor_cores; // some step runs on them
    buffer_pool pool;
    gpu_buffer *arguments; // KERNEL_MAX_ARGUMENTS words for each step, when the graph shares shaders
    arena memory;
} plan;

// Reports the graph's own failure, if it has one. The plan does not need the graph afterwards.
plan *plan_create(gnl_device *device, gnl_graph *graph, gnl_error *error);
void plan_free(plan *p);
