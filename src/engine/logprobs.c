#include "engine/logprobs.h"

#include "base/numbers.h"

#include <math.h>

// Logits this far below the highest are skipped. A million of them would change a logprob by 0.00001.
static const float NEGLIGIBLE = 25;

typedef struct ranking {
    int32_t tokens[GNL_MAX_TOP_LOGPROBS]; // the likeliest first
    uint32_t count;
    double log_sum;
} ranking;

static ranking rank(const float *logits, uint32_t vocabulary, uint32_t top) {
    ranking best = {0};
    uint32_t wanted = MAX(top, 1);
    float bar = -INFINITY;
    for (uint32_t token = 0; token < vocabulary; token++) {
        if (!(logits[token] > bar))
            continue;
        best.count += best.count < wanted;
        uint32_t at = best.count - 1;
        for (; at && logits[best.tokens[at - 1]] < logits[token]; at--)
            best.tokens[at] = best.tokens[at - 1];
        best.tokens[at] = (int32_t)token;
        bar = best.count == wanted ? logits[best.tokens[wanted - 1]] : bar;
    }
    float highest = logits[best.tokens[0]];
    double sum = 0;
    for (uint32_t token = 0; token < vocabulary; token++)
        if (logits[token] > highest - NEGLIGIBLE)
            sum += expf(logits[token] - highest);
    best.log_sum = highest + log(sum);
    best.count = MIN(best.count, top);
    return best;
}

void logprobs_rank(gnl_event *event, const float *logits, uint32_t vocabulary, uint32_t wanted, gnl_logprob *top) {
    ranking best = rank(logits, vocabulary, wanted);
    for (uint32_t i = 0; i < best.count; i++)
        top[i] = (gnl_logprob){best.tokens[i], logits[best.tokens[i]] - best.log_sum};
    event->has_logprobs = true;
    event->logprob = logits[event->token] - best.log_sum;
    event->top = top;
    event->top_count = best.count;
}
