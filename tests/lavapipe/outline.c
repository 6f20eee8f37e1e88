// At the first instruction that FastISel does not know, LLVM hands the rest of the block to SelectionDAG, which is many
// times slower. FastISel knows few vector instructions, but it knows calls, and a shader repeats a few expressions
// thousands of times. So each of those becomes a function, which is compiled once.
#include "outline.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// What exceeds these stays as it is.
enum { MAX_INPUTS = 14, MAX_KEY = 128, MAX_HELPERS = 256, MAX_CONSTANTS = 4096 };

// Marks the loads of take_snapshot.
enum { SNAPSHOT_ALIGNMENT = 2 };

// A tree of instructions. Two with equal keys compute the same from their inputs.
typedef struct expression {
    void *inputs[MAX_INPUTS];
    uintptr_t key[MAX_KEY];
    unsigned input_count, key_length;
} expression;

typedef struct helper {
    expression expression;
    void *function;
} helper;

typedef struct outliner {
    const llvm *llvm;
    void *module, *context, *builder;
    helper helpers[MAX_HELPERS];
    void *constants[MAX_CONSTANTS];
    unsigned helper_count, constant_count;
    void *table_type, *table;
} outliner;

// ---- What FastISel takes ----

// 0 for what is no vector.
static unsigned lane_bits(const llvm *l, void *value) {
    void *type = l->TypeOf(value);
    if (l->GetTypeKind(type) != TYPE_VECTOR)
        return 0;
    void *lane = l->GetElementType(type);
    switch (l->GetTypeKind(lane)) {
    case TYPE_INTEGER:
        return l->GetIntTypeWidth(lane);
    case TYPE_HALF:
        return 16;
    case TYPE_FLOAT:
        return 32;
    default:
        return 64;
    }
}

static bool is_plain(const llvm *l, void *value) {
    unsigned bits = lane_bits(l, value);
    return bits == 0 || bits == 32;
}

static bool fits_a_register(const llvm *l, void *value) {
    return is_plain(l, value) || lane_bits(l, value) == 16;
}

static bool is_slow(const llvm *l, void *instruction) {
    int opcode = l->GetInstructionOpcode(instruction);
    if (opcode == OP_PHI || opcode == OP_EXTRACT_VALUE || opcode == OP_INSERT_VALUE || opcode < OP_ADD)
        return false;
    bool vectors = lane_bits(l, instruction), plain = is_plain(l, instruction);
    for (int i = 0, count = l->GetNumOperands(instruction); i < count; i++) {
        void *operand = l->GetOperand(instruction, i);
        vectors |= lane_bits(l, operand) > 0;
        plain &= is_plain(l, operand);
    }
    switch (opcode) {
    case OP_FENCE:
    case OP_ATOMIC_RMW:
        return true;
    case OP_CALL: {
        void *callee = l->IsAFunction(l->GetCalledValue(instruction));
        return vectors && callee && l->GetIntrinsicID(callee);
    }
    case OP_ADD:
    case OP_FADD:
    case OP_SUB:
    case OP_FSUB:
    case OP_MUL:
    case OP_FMUL:
    case OP_FDIV:
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_LOAD:
    case OP_STORE:
    case OP_BIT_CAST:
    case OP_SI_TO_FP:
    case OP_FREEZE:
        return !plain;
    default:
        return vectors;
    }
}

// ---- Expressions ----

static bool has_one_use(const llvm *l, void *value) {
    void *use = l->GetFirstUse(value);
    return use && !l->GetNextUse(use);
}

// Whether it gives the same wherever its operands are known.
static bool is_pure(const llvm *l, void *value) {
    int opcode = l->GetInstructionOpcode(value);
    if (opcode == OP_LOAD)
        return lane_bits(l, value) == 64 && l->GetAlignment(value) == SNAPSHOT_ALIGNMENT;
    return opcode && opcode != OP_CALL && opcode != OP_PHI && opcode != OP_EXTRACT_VALUE && opcode != OP_ATOMIC_RMW;
}

typedef enum role { INPUT, LITERAL, BRANCH } role;

static role role_of(const llvm *l, void *user, void *operand, bool at_root) {
    int opcode = l->GetInstructionOpcode(user);
    if (l->IsConstant(operand)) {
        bool divides = opcode == OP_UDIV || opcode == OP_SDIV || opcode == OP_UREM || opcode == OP_SREM;
        return lane_bits(l, operand) != 32 || divides || l->IsUndef(operand) || l->IsNull(operand) ? LITERAL : INPUT;
    }
    if (fits_a_register(l, operand)) {
        bool local = is_pure(l, operand) && has_one_use(l, operand) &&
                     l->GetInstructionParent(operand) == l->GetInstructionParent(user);
        if (!local || !lane_bits(l, operand) || !is_slow(l, operand))
            return INPUT;
        void *source = l->GetOperand(operand, 0); // a load that widen() wrapped must stay beside its root
        return fits_a_register(l, source) || l->IsConstant(source) || is_pure(l, source) ? BRANCH : INPUT;
    }
    if (is_pure(l, operand))
        return BRANCH;
    bool adjacent = at_root && l->GetPreviousInstruction(user) == operand && has_one_use(l, operand);
    return adjacent && is_slow(l, operand) ? BRANCH : INPUT;
}

static bool note(expression *e, uintptr_t word) {
    if (e->key_length == MAX_KEY)
        return false;
    e->key[e->key_length++] = word;
    return true;
}

// What an instruction holds besides its operands.
static uintptr_t details_of(const llvm *l, void *instruction) {
    switch (l->GetInstructionOpcode(instruction)) {
    case OP_ICMP:
        return (uintptr_t)l->GetICmpPredicate(instruction);
    case OP_FCMP:
        return (uintptr_t)l->GetFCmpPredicate(instruction);
    case OP_LOAD:
    case OP_STORE:
        return l->GetAlignment(instruction);
    case OP_ATOMIC_RMW: // Mesa gives all of these, and all fences, one ordering
        return (uintptr_t)l->GetAtomicRMWBinOp(instruction);
    case OP_GET_ELEMENT_POINTER:
        return (uintptr_t)l->GetGEPSourceElementType(instruction);
    default:
        return 0;
    }
}

static bool describe(const llvm *l, expression *e, void *instruction, bool at_root) {
    int opcode = l->GetInstructionOpcode(instruction), count = l->GetNumOperands(instruction);
    bool fits = note(e, (uintptr_t)opcode << 16 | (uintptr_t)count) && note(e, (uintptr_t)l->TypeOf(instruction)) &&
                note(e, details_of(l, instruction));
    for (unsigned i = 0; fits && opcode == OP_SHUFFLE_VECTOR && i < l->GetNumMaskElements(instruction); i++)
        fits = note(e, (uintptr_t)l->GetMaskValue(instruction, i));
    for (int i = 0; fits && i < count; i++) {
        void *operand = l->GetOperand(instruction, i);
        role kind = role_of(l, instruction, operand, at_root);
        if (kind == BRANCH)
            fits = describe(l, e, operand, false);
        else if (kind == LITERAL)
            fits = note(e, (uintptr_t)operand);
        else if ((fits = e->input_count < MAX_INPUTS && note(e, (uintptr_t)l->TypeOf(operand))))
            e->inputs[e->input_count++] = operand;
    }
    return fits;
}

static void *copy_into(const outliner *o, void *function, unsigned *parameter, void *instruction, bool at_root) {
    const llvm *l = o->llvm;
    void *operands[MAX_KEY];
    int count = l->GetNumOperands(instruction);
    for (int i = 0; i < count; i++) {
        operands[i] = l->GetOperand(instruction, i);
        role kind = role_of(l, instruction, operands[i], at_root);
        if (kind == BRANCH)
            operands[i] = copy_into(o, function, parameter, operands[i], false);
        else if (kind == INPUT)
            operands[i] = l->GetParam(function, (*parameter)++);
    }
    void *copy = l->InstructionClone(instruction);
    for (int i = 0; i < count; i++)
        l->SetOperand(copy, i, operands[i]);
    l->InsertIntoBuilder(o->builder, copy);
    return copy;
}

static void *begin_function(const outliner *o, void *result, void **parameters, unsigned count) {
    const llvm *l = o->llvm;
    void *function = l->AddFunction(o->module, "outlined", l->FunctionType(result, parameters, count, false));
    l->SetLinkage(function, LLVM_INTERNAL_LINKAGE);
    l->PositionBuilderAtEnd(o->builder, l->AppendBasicBlockInContext(o->context, function, ""));
    return function;
}

static void *helper_for(outliner *o, const expression *e, void *root) {
    const llvm *l = o->llvm;
    for (const helper *h = o->helpers; h < o->helpers + o->helper_count; h++)
        if (h->expression.key_length == e->key_length &&
            !memcmp(h->expression.key, e->key, e->key_length * sizeof *e->key))
            return h->function;
    if (o->helper_count == MAX_HELPERS)
        return NULL;
    void *types[MAX_INPUTS];
    for (unsigned i = 0; i < e->input_count; i++)
        types[i] = l->TypeOf(e->inputs[i]);
    void *function = begin_function(o, l->TypeOf(root), types, e->input_count);
    void *result = copy_into(o, function, &(unsigned){0}, root, true);
    if (l->GetTypeKind(l->TypeOf(root)) == TYPE_VOID)
        l->BuildRetVoid(o->builder);
    else
        l->BuildRet(o->builder, result);
    o->helpers[o->helper_count++] = (helper){*e, function};
    return function;
}

// Returns the call that took its place, or else the instruction.
static void *outline(outliner *o, void *root) {
    const llvm *l = o->llvm;
    expression e;
    e.input_count = e.key_length = 0;
    void *function = describe(l, &e, root, true) ? helper_for(o, &e, root) : NULL;
    if (!function)
        return root;
    l->PositionBuilderBefore(o->builder, root);
    void *call = l->BuildCall2(o->builder, l->GlobalGetValueType(function), function, e.inputs, e.input_count, "");
    l->ReplaceAllUsesWith(root, call);
    l->InstructionEraseFromParent(root);
    return call;
}

// Backwards, so that an expression is taken whole, and its branches are then unused.
static void outline_block(outliner *o, void *block) {
    const llvm *l = o->llvm;
    for (void *at = l->GetLastInstruction(block), *before; at; at = before) {
        before = l->GetPreviousInstruction(at);
        if (!is_slow(l, at))
            continue;
        if (!l->GetFirstUse(at) && lane_bits(l, at))
            l->InstructionEraseFromParent(at);
        else if (fits_a_register(l, at))
            outline(o, at);
    }
}

// ---- Vectors that fit no register ----

// An expression cannot take in a phi or a load, so one with narrow lanes passes them on as 32 bits each.
static void widen(const outliner *o, void *narrow) {
    const llvm *l = o->llvm;
    void *type = l->TypeOf(narrow),
         *wide_type = l->VectorType(l->Int32TypeInContext(o->context), l->GetVectorSize(type));
    void *after = after_phis(l, narrow), *phi = NULL;
    if (l->GetInstructionOpcode(narrow) == OP_PHI) {
        l->PositionBuilderBefore(o->builder, narrow);
        phi = l->BuildPhi(o->builder, wide_type, "");
        for (int i = 0; i < l->GetNumOperands(narrow); i++) {
            void *from = l->GetIncomingBlock(narrow, i);
            l->PositionBuilderBefore(o->builder, l->GetBasicBlockTerminator(from));
            l->AddIncoming(phi, &(void *){l->BuildSExt(o->builder, l->GetOperand(narrow, i), wide_type, "")}, &from, 1);
        }
    }
    l->PositionBuilderBefore(o->builder, after);
    void *wide = phi ? phi : l->BuildSExt(o->builder, narrow, wide_type, "");
    l->ReplaceAllUsesWith(narrow, l->BuildTrunc(o->builder, wide, type, ""));
    if (phi)
        l->InstructionEraseFromParent(narrow);
    else
        l->SetOperand(wide, 0, narrow);
}

static void *add_variable(const outliner *o, void *function, void *type) {
    const llvm *l = o->llvm;
    l->PositionBuilderBefore(o->builder, l->GetFirstInstruction(l->GetFirstBasicBlock(function)));
    return l->BuildAlloca(o->builder, type, "");
}

// Returns the load that takes its place.
static void *phi_to_memory(const outliner *o, void *function, void *phi) {
    const llvm *l = o->llvm;
    void *memory = add_variable(o, function, l->TypeOf(phi));
    for (int i = 0; i < l->GetNumOperands(phi); i++) {
        l->PositionBuilderBefore(o->builder, l->GetBasicBlockTerminator(l->GetIncomingBlock(phi, i)));
        l->BuildStore(o->builder, l->GetOperand(phi, i), memory);
    }
    l->PositionBuilderBefore(o->builder, after_phis(l, phi));
    void *load = l->BuildLoad2(o->builder, l->TypeOf(phi), memory, "");
    l->ReplaceAllUsesWith(phi, load);
    l->InstructionEraseFromParent(phi);
    return load;
}

// Wider lanes go through memory of their own, which can be read at any later time.
static void take_snapshot(const outliner *o, void *function, void *value) {
    const llvm *l = o->llvm;
    void *memory = add_variable(o, function, l->TypeOf(value));
    l->PositionBuilderBefore(o->builder, l->GetNextInstruction(value));
    void *store = l->BuildStore(o->builder, value, memory);
    void *load = l->BuildLoad2(o->builder, l->TypeOf(value), memory, "");
    l->SetAlignment(load, SNAPSHOT_ALIGNMENT);
    l->ReplaceAllUsesWith(value, load);
    l->SetOperand(store, 0, value);
}

static void widen_block(const outliner *o, void *function, void *block) {
    const llvm *l = o->llvm;
    // Backwards, as each adds instructions after itself.
    for (void *at = l->GetLastInstruction(block), *before; at; at = before) {
        before = l->GetPreviousInstruction(at);
        unsigned bits = lane_bits(l, at);
        if (fits_a_register(l, at) || is_pure(l, at))
            continue;
        if (bits < 16)
            widen(o, at);
        else if (l->GetInstructionOpcode(at) == OP_PHI)
            take_snapshot(o, function, phi_to_memory(o, function, at));
        else
            take_snapshot(o, function, at);
    }
}

// ---- Constants ----

// FastISel makes no vector constant, nor in a JIT's code model a function's address. So they are loaded from a table.
// Without `table`, this lists them.
static void load_constants(outliner *o, void *user, void *table) {
    const llvm *l = o->llvm;
    int opcode = l->GetInstructionOpcode(user);
    if (is_slow(l, user))
        return;
    for (int i = 0, count = l->GetNumOperands(user); i < count; i++) {
        void *operand = l->GetOperand(user, i);
        if (!l->IsConstant(operand) || l->IsUndef(operand) ||
            !(lane_bits(l, operand) == 32 || (l->IsAFunction(operand) && l->GetFirstBasicBlock(operand))))
            continue;
        unsigned index = 0;
        while (index < o->constant_count && o->constants[index] != operand)
            index++;
        if (!table && index == o->constant_count && index < MAX_CONSTANTS)
            o->constants[o->constant_count++] = operand;
        if (!table || index == o->constant_count)
            continue;
        l->PositionBuilderBefore(o->builder,
                                 opcode == OP_PHI ? l->GetBasicBlockTerminator(l->GetIncomingBlock(user, i)) : user);
        void *address = l->BuildStructGEP2(o->builder, o->table_type, table, index, "");
        l->SetOperand(user, i, l->BuildLoad2(o->builder, l->TypeOf(operand), address, ""));
    }
}

static void load_all_constants(outliner *o, void *last, void *find_table) {
    const llvm *l = o->llvm;
    for (void *function = last; function; function = l->GetPreviousFunction(function)) {
        void *entry = l->GetFirstBasicBlock(function), *table = NULL;
        if (entry && find_table) {
            l->PositionBuilderBefore(o->builder, l->GetFirstInstruction(entry));
            table = l->BuildCall2(o->builder, l->GlobalGetValueType(find_table), find_table, NULL, 0, "");
        }
        EACH_BLOCK (l, function, block)
            EACH_INSTRUCTION (l, block, at)
                load_constants(o, at, table);
    }
}

static void move_constants_to_a_table(outliner *o, void *last) {
    const llvm *l = o->llvm;
    load_all_constants(o, last, NULL);
    void *members = l->ConstStructInContext(o->context, o->constants, o->constant_count, false);
    o->table_type = l->TypeOf(members);
    void *table = l->AddGlobal(o->module, o->table_type, "constants");
    l->SetLinkage(table, LLVM_INTERNAL_LINKAGE);
    l->SetInitializer(table, members);
    void *find_table = begin_function(o, l->TypeOf(table), NULL, 0);
    l->BuildRet(o->builder, table);
    load_all_constants(o, last, find_table);
}

void outline_module(const llvm *l, void *module) {
    outliner *o = calloc(1, sizeof *o);
    if (!o)
        return;
    o->llvm = l;
    o->module = module;
    o->context = l->GetModuleContext(module);
    o->builder = l->CreateBuilderInContext(o->context);

    void *last = l->GetLastFunction(module); // the helpers come after it
    for (void *function = last; function; function = l->GetPreviousFunction(function)) {
        EACH_BLOCK (l, function, block)
            widen_block(o, function, block);
        // The second round removes what only later blocks used.
        for (int round = 0; round < 2; round++)
            EACH_BLOCK (l, function, block)
                outline_block(o, block);
    }
    move_constants_to_a_table(o, last);
    l->DisposeBuilder(o->builder);
    free(o);
}
