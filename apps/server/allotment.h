// Shares a device's memory among a server's models. It is settled once, so a model's context does not depend on which
// others happen to be loaded.
#pragma once

#include "gunnel.h"

// What a model takes, known from its headers.
typedef struct model_demand {
    uint64_t weight_bytes, work_bytes;
    uint64_t token_bytes, state_bytes; // of the cache: for each token, and for each recurrent state
    uint32_t length;                   // the longest context that is of use; 0 when it has no cache
    bool embeds;                       // it was made for embeddings, which use no cache
} model_demand;

typedef struct memory_pool {
    uint64_t bytes; // that models share
    gnl_device_type type;
    uint64_t most_bytes; // that one could have alone
} memory_pool;

// What the user asked for. 0 is gunnel's choice.
typedef struct asked_sizes {
    uint32_t context, parallel, cache_tokens;
} asked_sizes;

typedef struct allotment {
    uint32_t context, cache_tokens; // both 0 without a cache
    uint64_t bytes;                 // in all, and at most the pool's
} allotment;

model_demand model_demand_of(const gnl_model *model);
// `stated_bytes` is 0 for a device that states no budget.
memory_pool memory_pool_of(uint64_t stated_bytes, gnl_device_type type);
// Sets a share for each demand.
void allot(memory_pool pool, asked_sizes asked, const model_demand *demands, size_t count, allotment *shares);
