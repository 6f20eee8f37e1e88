// Runs work on a few threads, which start as they are needed. One thread owns the pool, and makes all these calls.
#pragma once

#include <stdbool.h>

enum { TASKS_MAX_THREADS = 8 };

typedef struct task_pool task_pool;

// Zero is done. Put it first in a struct with the work's data.
typedef struct task {
    void (*run)(struct task *self);
    struct task *next;
    bool pending;
} task;

// NULL when memory runs out. Tasks then run in task_start itself, as they do when no thread can be started.
task_pool *task_pool_create(void);
// Waits for the tasks that are running, and drops the others.
void task_pool_free(task_pool *pool);

// Tasks begin in the order of these calls.
void task_start(task_pool *pool, task *t);
void task_wait(task_pool *pool, const task *t);
