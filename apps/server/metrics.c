#include "server/metrics.h"

#include "base/numbers.h"

#include <inttypes.h>

static const double bounds[METRICS_BUCKETS - 1] = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60};

void metrics_count_request(metrics *self, const char *route, unsigned status) {
    for (struct outcome *at = self->outcomes; at < self->outcomes + METRICS_OUTCOMES; at++)
        if (!at->route || (at->status == status && strcmp(at->route, route) == 0)) {
            *at = (struct outcome){route, status, at->count + 1};
            return;
        }
}

void metrics_count_usage(metrics *self, const gnl_usage *usage) {
    self->prompt_tokens += usage->prompt_tokens;
    self->cached_tokens += usage->cached_tokens;
    self->reply_tokens += usage->reply_tokens;
    self->reply_seconds += usage->reply_seconds;
    if (usage->reply_tokens == 0)
        return;
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds) && usage->prompt_seconds > bounds[bucket])
        bucket++;
    self->first_token.counts[bucket]++;
    self->first_token.sum += usage->prompt_seconds;
}

static uint64_t growth(uint64_t before, uint64_t now) {
    return now > before ? now - before : 0;
}

void metrics_set_load(metrics *self, gnl_engine_info *latest, const gnl_engine_info *load) {
    self->preemptions += growth(latest->preemptions, load->preemptions);
    self->drafted += growth(latest->drafted, load->drafted);
    self->accepted += growth(latest->accepted, load->accepted);
    self->load.running += load->running - latest->running;
    self->load.waiting += load->waiting - latest->waiting;
    self->load.parallel += load->parallel - latest->parallel;
    self->load.used_tokens += load->used_tokens - latest->used_tokens;
    self->load.cache_tokens += load->cache_tokens - latest->cache_tokens;
    *latest = *load;
}

static void introduce(text *out, const char *name, const char *type, const char *help) {
    text_printf(out, "# HELP gunnel_%s %s\n# TYPE gunnel_%s %s\n", name, help, name, type);
}

static void write_histogram(text *out, const char *name, const histogram *values, const char *help) {
    introduce(out, name, "histogram", help);
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        text_printf(out, "gunnel_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bounds[i], total += values->counts[i]);
    total += values->counts[COUNT_OF(bounds)];
    text_printf(out, "gunnel_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, total);
    text_printf(out, "gunnel_%s_sum %.6f\ngunnel_%s_count %" PRIu64 "\n", name, values->sum, name, total);
}

void metrics_write(const metrics *self, unsigned ready, size_t requests, text *out) {
    introduce(out, "requests_total", "counter", "Requests that have ended; status 499 is a client that hung up.");
    for (const struct outcome *at = self->outcomes; at < self->outcomes + METRICS_OUTCOMES && at->route; at++)
        text_printf(out, "gunnel_requests_total{route=\"%s\",status=\"%u\"} %" PRIu64 "\n", at->route, at->status,
                    at->count);
    const gnl_engine_info *load = &self->load;
    const struct {
        const char *name;
        double value;
        const char *help;
    } plain[] = {
        {"prompt_tokens_total", (double)self->prompt_tokens, "Tokens of prompts, those from the cache included."},
        {"cached_tokens_total", (double)self->cached_tokens, "Tokens of prompts that the cache held."},
        {"reply_tokens_total", (double)self->reply_tokens, "Tokens written."},
        {"reply_seconds_total", self->reply_seconds, "Time from each reply's first token to its last."},
        {"preemptions_total", (double)self->preemptions, "Times that a sequence had to give up its part of the cache."},
        {"draft_tokens_total", (double)self->drafted, "Tokens drafted from the text so far."},
        {"accepted_draft_tokens_total", (double)self->accepted, "Those of them that were right."},
        {"worker_restarts_total", (double)self->restarts, "Workers started in place of one that failed."},
        {"model_loads_total", (double)self->loads, "Times that a model became ready."},
        {"worker_ready", ready, "Models that are loaded."},
        {"requests_in_flight", (double)requests, "Requests that are running or waiting."},
        {"sequences_running", load->running, "Sequences that share the GPU's steps."},
        {"sequences_waiting", load->waiting, "Sequences that wait for a place."},
        {"sequences_limit", load->parallel, "Sequences that can run at once."},
        {"cache_used_tokens", load->used_tokens, "The part of the KV cache that running sequences hold."},
        {"cache_size_tokens", load->cache_tokens, "The size of the KV cache."},
    };
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        introduce(out, plain[i].name, strstr(plain[i].name, "_total") ? "counter" : "gauge", plain[i].help);
        text_printf(out, "gunnel_%s %.15g\n", plain[i].name, plain[i].value);
    }
    write_histogram(out, "first_token_seconds", &self->first_token, "Time from a request to its first token.");
}
