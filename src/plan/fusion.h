// Groups a graph's nodes into kernels. A heavy op takes in the pointwise ops that follow it, and the store that ends
// them, as long as nothing else reads the values in between. An op that `taps` may share the last value.
#pragma once

#include "ops/op.h"

enum { FUSION_MAX_BRANCHES = 4, FUSION_MAX_LINKS = 6, FUSION_MAX_TENSORS = 128 };

// A chain of ops on a range of the anchor's columns.
typedef struct fused_branch {
    const gnl_tensor *input; // the anchor or a slice of it; NULL without an anchor
    const gnl_tensor *links[FUSION_MAX_LINKS];
    uint32_t link_count;
    const gnl_tensor *tap; // also takes the value that leaves the branch
} fused_branch;

typedef struct fused_group {
    const gnl_tensor *anchor; // NULL when there are only pointwise ops
    const gnl_tensor *twin;   // computed beside the anchor, for a link that takes both
    fused_branch branches[FUSION_MAX_BRANCHES];
    uint32_t branch_count;
} fused_group;

// Groups in the order they must run, in the graph's arena. NULL when memory runs out.
fused_group *fuse_graph(gnl_graph *graph, size_t *count);

// The value that reaches link `index`, or that leaves the branch when `index` is its link count.
static inline const gnl_tensor *branch_value(const fused_branch *branch, uint32_t index) {
    return index ? branch->links[index - 1] : branch->input;
}

// The ops of a branch in order: its links, then any tap, then NULL.
static inline const gnl_tensor *branch_op(const fused_branch *branch, uint32_t index) {
    if (index == branch->link_count)
        return branch->tap;
    return index < branch->link_count ? branch->links[index] : NULL;
}

// Lists the tensors whose memory the group reads or writes, maybe more than once, and returns their number.
uint32_t group_tensors(const fused_group *group, const gnl_tensor *tensors[FUSION_MAX_TENSORS]);
