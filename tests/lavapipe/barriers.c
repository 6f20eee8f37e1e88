// Mesa makes a shader a coroutine that suspends at each barrier, and LLVM would split that into four copies. Here it
// stays one function. It returns at a barrier, and is called again with the barrier's number in a spare parameter.
#include "barriers.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENTS = 64, FRAME_ALIGNMENT = 64, FINISHED = 1 << 30 };

// Among the successors of the switch after a suspension, unless that is the final one.
enum { RESUME = 2 };

typedef struct block {
    void *handle;
    struct block *next[2];
    bool spilled;
    bool resumes;               // after a barrier
    const struct block *avoids; // the latest block that a way from some barrier to this one was found to avoid
} block;

typedef struct lowering {
    const llvm *llvm;
    void *context, *builder, *layout, *word;
    void *shader, *first_call, *begin;
    unsigned spare_parameter;
    void *frame; // it starts with the number of the barrier
    unsigned long long frame_bytes;
    block *blocks;
    size_t block_count;
} lowering;

static bool calls_to(const llvm *l, void *instruction, const char *prefix) {
    return l->GetInstructionOpcode(instruction) == OP_CALL &&
           strncmp(l->GetValueName2(l->GetCalledValue(instruction), &(size_t){0}), prefix, strlen(prefix)) == 0;
}

static void *only_user(const llvm *l, void *value) {
    void *use = value ? l->GetFirstUse(value) : NULL;
    return use && !l->GetNextUse(use) ? l->GetUser(use) : NULL;
}

static bool suspends(const llvm *l, void *jump) {
    void *before = l->GetPreviousInstruction(jump);
    return before && calls_to(l, before, "llvm.coro.suspend");
}

// The frame can stand in for it, if nothing uses it before the frame is known.
static bool can_move(const llvm *l, void *variable) {
    for (void *use = l->GetFirstUse(variable); use; use = l->GetNextUse(use))
        if (l->GetInstructionParent(l->GetUser(use)) == l->GetInstructionParent(variable))
            return false;
    return l->IsConstant(l->GetOperand(variable, 0));
}

static bool has_usual_blocks(lowering *w) {
    const llvm *l = w->llvm;
    EACH_BLOCK (l, w->shader, handle) {
        void *jump = l->GetBasicBlockTerminator(handle);
        if (l->GetNumSuccessors(jump) > 2 && !suspends(l, jump))
            return false;
        EACH_INSTRUCTION (l, handle, at)
            if (l->GetInstructionOpcode(at) == OP_ALLOCA && !can_move(l, at))
                return false;
        w->block_count++;
    }
    return true;
}

static bool recognize(lowering *w, void *module) {
    const llvm *l = w->llvm;
    w->begin = only_user(l, l->GetNamedFunction(module, "llvm.coro.begin"));
    w->shader = w->begin ? l->GetBasicBlockParent(l->GetInstructionParent(w->begin)) : NULL;
    w->first_call = only_user(l, w->shader);
    unsigned count = w->first_call ? l->CountParams(w->shader) : 0;
    // Nothing computes its arguments in the branch that makes the first call, so the other branch has them too.
    if (!count || count > MAX_ARGUMENTS || l->GetPreviousInstruction(w->first_call))
        return false;
    for (w->spare_parameter = 0; w->spare_parameter < count; w->spare_parameter++) {
        void *parameter = l->GetParam(w->shader, w->spare_parameter);
        if (l->TypeOf(parameter) == w->word && !l->GetFirstUse(parameter))
            return has_usual_blocks(w);
    }
    return false;
}

static void *number(const lowering *w, unsigned long long value) {
    return w->llvm->ConstInt(w->word, value, false);
}

// ---- Control ----

// Every call runs the prologue, which finds the frame. This ends it with a switch, and returns that.
static void *end_prologue(const lowering *w) {
    const llvm *l = w->llvm;
    void *start = l->GetInstructionParent(w->begin), *head = l->InsertBasicBlockInContext(w->context, start, "");
    EACH_BLOCK (l, w->shader, from) {
        void *jump = l->GetBasicBlockTerminator(from);
        for (unsigned i = 0; jump && i < l->GetNumSuccessors(jump); i++)
            if (l->GetSuccessor(jump, i) == start)
                l->SetSuccessor(jump, i, head);
    }
    l->PositionBuilderAtEnd(w->builder, head);
    for (void *at; (at = l->GetFirstInstruction(start)) != w->begin;) {
        l->InstructionRemoveFromParent(at);
        l->InsertIntoBuilder(w->builder, at);
    }
    return l->BuildSwitch(w->builder, l->GetParam(w->shader, w->spare_parameter), start, 0);
}

static void return_at_barriers(const lowering *w, void *dispatch) {
    const llvm *l = w->llvm;
    unsigned count = 0;
    EACH_BLOCK (l, w->shader, from) {
        void *jump = l->GetBasicBlockTerminator(from);
        if (!suspends(l, jump))
            continue;
        bool final = l->GetNumSuccessors(jump) <= RESUME;
        void *barrier = number(w, final ? FINISHED : ++count);
        if (!final)
            l->AddCase(dispatch, barrier, l->GetSuccessor(jump, RESUME));
        l->InstructionEraseFromParent(jump);
        l->InstructionEraseFromParent(l->GetLastInstruction(from));
        l->PositionBuilderAtEnd(w->builder, from);
        l->BuildStore(w->builder, barrier, w->frame);
        l->BuildRet(w->builder, w->frame);
    }
}

static void call_again(const lowering *w, void *frame) {
    const llvm *l = w->llvm;
    void *arguments[MAX_ARGUMENTS];
    unsigned count = l->CountParams(w->shader);
    for (unsigned i = 0; i < count; i++)
        arguments[i] =
            i == w->spare_parameter ? l->BuildLoad2(w->builder, w->word, frame, "") : l->GetOperand(w->first_call, i);
    l->BuildCall2(w->builder, l->GlobalGetValueType(w->shader), w->shader, arguments, count, "");
}

static void replace_intrinsic(const lowering *w, void *module, const char *name) {
    const llvm *l = w->llvm;
    void *intrinsic = l->GetNamedFunction(module, name);
    for (void *use; intrinsic && (use = l->GetFirstUse(intrinsic));) {
        void *call = l->GetUser(use), *frame = l->GetOperand(call, 0);
        l->PositionBuilderBefore(w->builder, call);
        if (calls_to(l, call, "llvm.coro.resume"))
            call_again(w, frame);
        else if (calls_to(l, call, "llvm.coro.done"))
            l->ReplaceAllUsesWith(call,
                                  l->BuildICmp(w->builder, LLVM_EQUAL, l->BuildLoad2(w->builder, w->word, frame, ""),
                                               number(w, FINISHED), ""));
        else if (l->GetFirstUse(call))
            l->ReplaceAllUsesWith(call, calls_to(l, call, "llvm.coro.size") ? number(w, w->frame_bytes)
                                                                            : l->ConstNull(l->TypeOf(call)));
        l->InstructionEraseFromParent(call);
    }
}

// ---- The frame ----

static unsigned long long round_up(unsigned long long bytes, unsigned long long alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

static void *reserve(lowering *w, void *type, unsigned long long count) {
    unsigned long long offset = round_up(w->frame_bytes, w->llvm->PreferredAlignmentOfType(w->layout, type));
    w->frame_bytes = offset + count * w->llvm->ABISizeOfType(w->layout, type);
    return number(w, offset);
}

static void *address_of(const lowering *w, void *offset) {
    return w->llvm->BuildGEP2(w->builder, w->llvm->Int8TypeInContext(w->context), w->frame, &offset, 1, "");
}

static void move_variables(lowering *w, void *dispatch) {
    const llvm *l = w->llvm;
    l->PositionBuilderBefore(w->builder, dispatch);
    EACH_BLOCK (l, w->shader, handle)
        EACH_INSTRUCTION (l, handle, at)
            if (l->GetInstructionOpcode(at) == OP_ALLOCA) {
                void *type = l->GetAllocatedType(at);
                l->ReplaceAllUsesWith(at,
                                      address_of(w, reserve(w, type, l->ConstIntGetZExtValue(l->GetOperand(at, 0)))));
            }
}

static int by_handle(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const block *)left)->handle, b = (uintptr_t)((const block *)right)->handle;
    return (a > b) - (a < b);
}

static block *block_of(const lowering *w, void *handle) {
    return bsearch(&(block){.handle = handle}, w->blocks, w->block_count, sizeof *w->blocks, by_handle);
}

static void list_blocks(lowering *w, void *dispatch) {
    const llvm *l = w->llvm;
    w->block_count = 0;
    EACH_BLOCK (l, w->shader, handle)
        w->blocks[w->block_count++].handle = handle;
    qsort(w->blocks, w->block_count, sizeof *w->blocks, by_handle);
    for (block *b = w->blocks; b < w->blocks + w->block_count; b++) {
        void *jump = l->GetBasicBlockTerminator(b->handle);
        for (unsigned i = 0; i < l->GetNumSuccessors(jump); i++)
            if (jump == dispatch)
                block_of(w, l->GetSuccessor(jump, i))->resumes = i > 0;
            else
                b->next[i] = block_of(w, l->GetSuccessor(jump, i));
    }
}

static void flood(block *b, const block *avoided) {
    for (; b && b != avoided && b->avoids != avoided; b = b->next[0]) {
        b->avoids = avoided;
        flood(b->next[1], avoided);
    }
}

// A use that can be reached from a barrier, without passing `home`, reads the value from the frame.
static void spill(lowering *w, const block *home, void *value) {
    const llvm *l = w->llvm;
    void *type = l->TypeOf(value), *offset = NULL;
    for (void *use = l->GetFirstUse(value), *next; use; use = next) {
        next = l->GetNextUse(use);
        void *user = l->GetUser(use), *place = user;
        unsigned index = 0;
        while (l->GetOperandUse(user, index) != use)
            index++;
        if (l->GetInstructionOpcode(user) == OP_PHI)
            place = l->GetBasicBlockTerminator(l->GetIncomingBlock(user, index));
        void *handle = l->GetInstructionParent(place);
        if (handle == home->handle || block_of(w, handle)->avoids != home)
            continue;
        offset = offset ? offset : reserve(w, type, 1);
        l->PositionBuilderBefore(w->builder, place);
        l->SetOperand(user, index, l->BuildLoad2(w->builder, type, address_of(w, offset), ""));
    }
    if (!offset)
        return;
    l->PositionBuilderBefore(w->builder, after_phis(l, value));
    l->BuildStore(w->builder, value, address_of(w, offset));
}

static void spill_from(lowering *w, block *home) {
    if (!home || home->spilled)
        return;
    home->spilled = true;
    for (block *b = w->blocks; b < w->blocks + w->block_count; b++)
        if (b->resumes)
            flood(b, home);
    EACH_INSTRUCTION (w->llvm, home->handle, at)
        spill(w, home, at);
    spill_from(w, home->next[0]);
    spill_from(w, home->next[1]);
}

bool lower_barriers(const llvm *l, void *module, void *machine, void *options) {
    if (!l->GetNamedFunction(module, "llvm.coro.begin"))
        return false;
    l->RunPasses(module, "sroa,early-cse,adce", machine, options);
    lowering w = {.llvm = l, .context = l->GetModuleContext(module), .layout = l->GetModuleDataLayout(module)};
    w.word = l->Int32TypeInContext(w.context);
    // Older LLVMs give each pointer a type, which this does not keep.
    if (!recognize(&w, module) || !l->PointerTypeIsOpaque(l->TypeOf(w.begin)) ||
        !(w.blocks = calloc(w.block_count + 1, sizeof *w.blocks)))
        return false;
    w.builder = l->CreateBuilderInContext(w.context);
    w.frame = l->GetOperand(w.begin, 1);
    reserve(&w, w.word, 1);
    void *dispatch = end_prologue(&w);
    l->ReplaceAllUsesWith(w.begin, w.frame);
    l->InstructionEraseFromParent(w.begin);
    return_at_barriers(&w, dispatch);
    move_variables(&w, dispatch);
    list_blocks(&w, dispatch);
    // The prologue's values need no place, since every call computes them again.
    for (unsigned i = 0; i < l->GetNumSuccessors(dispatch); i++)
        spill_from(&w, block_of(&w, l->GetSuccessor(dispatch, i)));
    w.frame_bytes = round_up(w.frame_bytes, FRAME_ALIGNMENT);

    l->SetOperand(w.first_call, w.spare_parameter, number(&w, 0));
    static const char *const intrinsics[] = {"llvm.coro.resume", "llvm.coro.done", "llvm.coro.destroy",
                                             "llvm.coro.size.i32", "llvm.coro.id"};
    for (size_t i = 0; i < sizeof intrinsics / sizeof *intrinsics; i++)
        replace_intrinsic(&w, module, intrinsics[i]);
    l->DisposeBuilder(w.builder);
    free(w.blocks);
    return true;
}
