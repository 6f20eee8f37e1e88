// The log probabilities of a token and of its likeliest rivals.
#pragma once

#include "gunnel/engine.h"

// Fills in the logprobs of a GNL_EVENT_TOKEN. Up to `wanted` of the likeliest go to `top`.
void logprobs_rank(gnl_event *event, const float *logits, uint32_t vocabulary, uint32_t wanted, gnl_logprob *top);
