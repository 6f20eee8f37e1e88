#include "plan/fusion.h"

#include "base/numbers.h"

enum { MAX_READERS = FUSION_MAX_BRANCHES };

// Who touches a root.
typedef struct usage {
    const gnl_tensor *readers[MAX_READERS], *views[MAX_READERS]; // a node, and the tensor it reads through
    uint32_t reads;                                              // may exceed MAX_READERS
    bool needed, overwritten;
} usage;

typedef struct fuser {
    const gnl_graph *graph;
    usage *usages; // by root id
    bool *fused;   // by node order
    uint32_t at;   // the order at which the current group runs
} fuser;

// Nodes whose results nothing reads are left out, as if already fused.
static void drop_unread(const fuser *f) {
    for (size_t i = f->graph->node_count; i-- > 0;) {
        const gnl_tensor *node = f->graph->nodes[i];
        const gnl_tensor *written = node->target ? node->target->root : node;
        f->fused[i] = !written->external && !f->usages[written->id].needed && !f->usages[node->id].needed;
        for (int s = 0; !f->fused[i] && s < TENSOR_MAX_SOURCES && node->sources[s]; s++)
            f->usages[node->sources[s]->root->id].needed = true;
    }
}

static void note_usages(const fuser *f) {
    for (size_t i = 0; i < f->graph->node_count; i++) {
        const gnl_tensor *node = f->graph->nodes[i];
        if (f->fused[i])
            continue;
        if (node->target)
            f->usages[node->target->root->id].overwritten = true;
        for (int s = 0; s < TENSOR_MAX_SOURCES && node->sources[s]; s++) {
            usage *use = &f->usages[node->sources[s]->root->id];
            if (use->reads < MAX_READERS) {
                use->readers[use->reads] = node;
                use->views[use->reads] = node->sources[s];
            }
            use->reads++;
        }
    }
}

// The one node that reads `value`, if it takes it as an operand of its own shape.
static const gnl_tensor *sole_reader(const fuser *f, const gnl_tensor *value) {
    const usage *use = &f->usages[value->root->id];
    if (use->overwritten || use->reads > MAX_READERS)
        return NULL;
    const gnl_tensor *reader = NULL;
    for (uint32_t i = 0; i < use->reads; i++) {
        if (use->views[i] != value && value != value->root)
            continue; // another branch
        if (use->views[i] != value || (reader && reader != use->readers[i]))
            return NULL;
        reader = use->readers[i];
    }
    if (!reader || f->fused[reader->order] || !tensor_same_shape(reader, value))
        return NULL;
    for (uint32_t s = reader->op->operands; s < TENSOR_MAX_SOURCES; s++)
        if (reader->sources[s] == value)
            return NULL;
    return reader;
}

static bool reads_from(const gnl_tensor *node, const gnl_tensor *memory) {
    for (int s = 0; s < TENSOR_MAX_SOURCES && node->sources[s]; s++)
        if (tensors_overlap(node->sources[s], memory))
            return true;
    return false;
}

// True when each thread of `link`, in the branch that `store` would end, reads only the places that it would write.
static bool works_in_place(const fused_branch *branch, const gnl_tensor *link, const gnl_tensor *store) {
    bool safe = false;
    for (uint32_t i = 0; branch && store->op->keeps_places && i < branch->link_count; i++)
        safe |= branch->links[i] == link;
    for (uint32_t s = 0; safe && s < TENSOR_MAX_SOURCES && link->sources[s]; s++)
        if (tensors_overlap(link->sources[s], store->target))
            safe = s < link->op->operands && tensors_coincide(link->sources[s], store->target);
    return safe;
}

// True when `node` may run as early as the current group, whose `branch`, if given, hands it its value and `twin`.
static bool can_move_up(const fuser *f, const gnl_tensor *node, const fused_branch *branch, const gnl_tensor *twin) {
    const gnl_tensor *value = branch ? branch_value(branch, branch->link_count) : NULL;
    for (int s = 0; s < TENSOR_MAX_SOURCES && node->sources[s]; s++) {
        const gnl_tensor *source = node->sources[s];
        if (source != value && source != twin && source->root->op && source->root->order >= f->at)
            return false;
    }
    for (uint32_t order = f->at; order < node->order; order++) {
        const gnl_tensor *passed = f->graph->nodes[order];
        if (passed->target && reads_from(node, passed->target))
            return false;
        if (node->target && passed->target && tensors_overlap(node->target, passed->target))
            return false;
        if (node->target && passed == node->target->root)
            return false;
        if (node->target && reads_from(passed, node->target) && !works_in_place(branch, passed, node))
            return false;
    }
    return true;
}

static uint32_t list_sources(const gnl_tensor *node, const gnl_tensor *value, const gnl_tensor *twin,
                             const gnl_tensor **tensors) {
    uint32_t count = 0;
    for (int s = 0; node && s < TENSOR_MAX_SOURCES && node->sources[s]; s++)
        if (node->sources[s] != value && node->sources[s] != twin)
            tensors[count++] = node->sources[s];
    return count;
}

uint32_t group_tensors(const fused_group *group, const gnl_tensor *tensors[FUSION_MAX_TENSORS]) {
    uint32_t count = list_sources(group->anchor, NULL, NULL, tensors);
    count += list_sources(group->twin, NULL, NULL, tensors + count);
    if (group->anchor && group->anchor->op->kind == OP_OPAQUE) {
        tensors[count++] = group->anchor;
        if (group->anchor->target)
            tensors[count++] = group->anchor->target;
    }
    for (uint32_t b = 0; b < group->branch_count; b++) {
        const fused_branch *branch = &group->branches[b];
        for (uint32_t i = 0; i < branch->link_count; i++)
            count += list_sources(branch->links[i], branch_value(branch, i), group->twin, tensors + count);
        const gnl_tensor *result = branch_value(branch, branch->link_count);
        tensors[count++] = result->target ? result->target : result;
        count += list_sources(branch->tap, result, NULL, tensors + count);
        if (branch->tap)
            tensors[count++] = branch->tap;
    }
    return count;
}

static bool fits_bindings(const fuser *f, const fused_group *group) {
    const gnl_tensor *tensors[FUSION_MAX_TENSORS];
    uint32_t count = group_tensors(group, tensors), roots = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first = 0;
        while (tensors[first]->root != tensors[i]->root)
            first++;
        roots += first == i;
    }
    return roots + f->graph->shares_shaders <= f->graph->caps.max_bindings && count <= KERNEL_MAX_OPERANDS;
}

// An operand of `link` that the anchor's kernel can compute along with its own result.
static const gnl_tensor *find_twin(const fuser *f, const fused_group *group, const gnl_tensor *link) {
    const gnl_tensor *anchor = group->anchor;
    if (!anchor || !anchor->op->can_pair || group->twin || group->branches[0].input != anchor)
        return NULL;
    for (uint32_t s = 0; s < link->op->operands; s++) {
        const gnl_tensor *other = link->sources[s];
        if (other->op == anchor->op && !f->fused[other->order] && anchor->op->can_pair(anchor, other) &&
            sole_reader(f, other) == link && can_move_up(f, other, NULL, NULL))
            return other;
    }
    return NULL;
}

static bool can_follow(const fused_group *group, const gnl_tensor *link) {
    const gnl_tensor *anchor = group->anchor;
    if (link->op->kind != OP_POINTWISE && link->op->kind != OP_STORE)
        return false;
    if (!link->op->needs_blocks || !anchor)
        return true;
    return group->branches[0].input == anchor && anchor->op->emits_blocks && anchor->op->emits_blocks(anchor);
}

static bool extend(const fuser *f, fused_group *group, fused_branch *branch) {
    const gnl_tensor *value = branch_value(branch, branch->link_count);
    if (branch->link_count == FUSION_MAX_LINKS || (value->op && value->op->kind == OP_STORE))
        return false;
    const gnl_tensor *link = sole_reader(f, value);
    if (!link || !can_follow(group, link))
        return false;
    const gnl_tensor *twin = find_twin(f, group, link), *earlier_twin = group->twin;
    if (!can_move_up(f, link, branch, twin))
        return false;
    branch->links[branch->link_count++] = link;
    group->twin = twin ? twin : earlier_twin;
    if (!fits_bindings(f, group)) {
        branch->link_count--;
        group->twin = earlier_twin;
        return false;
    }
    f->fused[link->order] = true;
    if (twin)
        f->fused[twin->order] = true;
    return true;
}

static void find_tap(const fuser *f, fused_group *group, fused_branch *branch) {
    const gnl_tensor *value = branch_value(branch, branch->link_count);
    const usage *use = &f->usages[value->root->id];
    for (uint32_t i = 0; i < MIN(use->reads, MAX_READERS) && !branch->tap; i++) {
        const gnl_tensor *reader = use->readers[i];
        if (!reader->op->taps || reader->sources[0] != value || !can_follow(group, reader) ||
            !can_move_up(f, reader, branch, NULL))
            continue;
        branch->tap = reader;
        if (fits_bindings(f, group))
            f->fused[reader->order] = true;
        else
            branch->tap = NULL;
    }
}

static bool is_column_slice(const gnl_tensor *view, const gnl_tensor *whole) {
    return view != whole && view->type == whole->type && view->offset % 4 == 0 && view->shape[0] % 4 == 0 &&
           view->offset + view->shape[0] <= whole->shape[0] &&
           memcmp(view->shape + 1, whole->shape + 1, 3 * sizeof *view->shape) == 0 &&
           memcmp(view->stride, whole->stride, sizeof view->stride) == 0;
}

// A branch for each slice, when the anchor is read only through slices. Otherwise one for the whole.
static void open_branches(const fuser *f, fused_group *group) {
    const usage *use = &f->usages[group->anchor->id];
    bool sliced = use->reads > 0 && use->reads <= MAX_READERS && !use->overwritten;
    for (uint32_t i = 0; sliced && i < use->reads; i++) {
        sliced = is_column_slice(use->views[i], group->anchor);
        for (uint32_t earlier = 0; earlier < i; earlier++)
            sliced &= use->views[earlier] != use->views[i];
    }
    group->branch_count = sliced ? use->reads : 1;
    for (uint32_t b = 0; b < group->branch_count; b++)
        group->branches[b].input = sliced ? use->views[b] : group->anchor;
}

static void build_group(const fuser *f, const gnl_tensor *node, fused_group *group) {
    f->fused[node->order] = true;
    if (node->op->kind == OP_HEAVY || node->op->kind == OP_OPAQUE)
        group->anchor = node;
    else
        group->branches[group->branch_count++] = (fused_branch){.links = {node}, .link_count = 1};
    if (node->op->kind == OP_HEAVY)
        open_branches(f, group);
    for (uint32_t b = 0; b < group->branch_count; b++) {
        while (extend(f, group, &group->branches[b]))
            continue;
        find_tap(f, group, &group->branches[b]);
    }
}

fused_group *fuse_graph(gnl_graph *graph, size_t *count) {
    fuser f = {.graph = graph,
               .usages = arena_alloc(&graph->memory, graph->root_count, sizeof *f.usages),
               .fused = arena_alloc(&graph->memory, graph->node_count, sizeof *f.fused)};
    fused_group *groups = arena_alloc(&graph->memory, graph->node_count, sizeof *groups);
    if (!f.usages || !f.fused || !groups)
        return NULL;
    drop_unread(&f);
    note_usages(&f);
    *count = 0;
    for (f.at = 0; f.at < graph->node_count; f.at++)
        if (!f.fused[f.at])
            build_group(&f, graph->nodes[f.at], &groups[(*count)++]);
    return groups;
}
