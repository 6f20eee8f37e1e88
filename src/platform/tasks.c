#include "platform/tasks.h"

#include "base/numbers.h"
#include "platform/platform.h"

#include <pthread.h>
#include <stdlib.h>

enum { STACK_BYTES = 8 << 20 }; // shader compilers recurse deeply

struct task_pool {
    pthread_mutex_t lock;
    pthread_cond_t added, finished;
    task *first, *last;
    unsigned unfinished, worker_count, most_workers;
    bool closing;
    pthread_t workers[TASKS_MAX_THREADS];
};

static void *work(void *argument) {
    task_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        task *t = pool->first;
        if (!t) {
            pthread_cond_wait(&pool->added, &pool->lock);
            continue;
        }
        pool->first = t->next;
        pthread_mutex_unlock(&pool->lock);
        t->run(t);
        pthread_mutex_lock(&pool->lock);
        t->pending = false;
        pool->unfinished--;
        pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

task_pool *task_pool_create(void) {
    task_pool *pool = malloc(sizeof *pool);
    if (pool)
        *pool = (task_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .added = PTHREAD_COND_INITIALIZER,
                            .finished = PTHREAD_COND_INITIALIZER,
                            .most_workers = MIN(platform_processors(), TASKS_MAX_THREADS)};
    return pool;
}

void task_pool_free(task_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->added);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->added);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void add_worker(task_pool *pool) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pool->worker_count += pthread_create(&pool->workers[pool->worker_count], &attributes, work, pool) == 0;
    pthread_attr_destroy(&attributes);
}

static bool hand_over(task_pool *pool, task *t) {
    pthread_mutex_lock(&pool->lock);
    if (pool->unfinished >= pool->worker_count && pool->worker_count < pool->most_workers)
        add_worker(pool);
    bool taken = pool->worker_count > 0;
    if (taken) {
        *t = (task){.run = t->run, .pending = true};
        *(pool->first ? &pool->last->next : &pool->first) = t;
        pool->last = t;
        pool->unfinished++;
        pthread_cond_signal(&pool->added);
    }
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

void task_start(task_pool *pool, task *t) {
    if (!pool || !hand_over(pool, t))
        t->run(t);
}

void task_wait(task_pool *pool, const task *t) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    while (t->pending)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
