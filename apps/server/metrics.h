// What the front counts, and its text for Prometheus. The counts outlive a worker.
#pragma once

#include "base/text.h"
#include "gunnel.h"

enum { METRICS_BUCKETS = 12, METRICS_OUTCOMES = 384 };

typedef struct histogram {
    uint64_t counts[METRICS_BUCKETS]; // the last is for all that is larger
    double sum;
} histogram;

// Zero is empty.
typedef struct metrics {
    struct outcome {
        const char *route;
        unsigned status;
        uint64_t count;
    } outcomes[METRICS_OUTCOMES];
    uint64_t prompt_tokens, cached_tokens, reply_tokens;
    double reply_seconds;
    histogram first_token;
    uint64_t restarts, loads, preemptions, drafted, accepted;
    gnl_engine_info load; // the sum of the workers' latest
} metrics;

// `route` is static, and never the client's own text.
void metrics_count_request(metrics *self, const char *route, unsigned status);
void metrics_count_usage(metrics *self, const gnl_usage *usage);
// Replaces one worker's `latest`. Zero stands for a worker that is gone.
void metrics_set_load(metrics *self, gnl_engine_info *latest, const gnl_engine_info *load);
void metrics_write(const metrics *self, unsigned ready, size_t requests, text *out);
