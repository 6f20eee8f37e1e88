// The part of LLVM's C API that this folder uses, by its own names. Each driver may load another LLVM.
#pragma once

#include <stddef.h>

#define LLVM_CALLS(X)                                                                                                  \
    X(void *, RunPasses, void *module, const char *passes, void *machine, void *options)                               \
    X(void, ParseCommandLineOptions, int count, const char *const *arguments, const char *overview)                    \
    X(void *, ContextCreate, void)                                                                                     \
    X(void, ContextSetDiscardValueNames, void *context, int discard)                                                   \
    X(void *, GetModuleContext, void *module)                                                                          \
    X(void *, GetFirstFunction, void *module)                                                                          \
    X(void *, GetLastFunction, void *module)                                                                           \
    X(void *, GetPreviousFunction, void *function)                                                                     \
    X(void *, GetNextFunction, void *function)                                                                         \
    X(void *, AddFunction, void *module, const char *name, void *type)                                                 \
    X(void *, AddGlobal, void *module, void *type, const char *name)                                                   \
    X(void, SetInitializer, void *global, void *constant)                                                              \
    X(void, SetLinkage, void *global, int linkage)                                                                     \
    X(void *, GlobalGetValueType, void *global)                                                                        \
    X(void, AddTargetDependentFunctionAttr, void *function, const char *name, const char *value)                       \
    X(unsigned, GetIntrinsicID, void *function)                                                                        \
    X(unsigned, CountParams, void *function)                                                                           \
    X(void, GetParams, void *function, void **parameters)                                                              \
    X(void *, GetParam, void *function, unsigned index)                                                                \
    X(void *, GetFirstBasicBlock, void *function)                                                                      \
    X(void *, GetNextBasicBlock, void *block)                                                                          \
    X(void *, GetBasicBlockTerminator, void *block)                                                                    \
    X(void *, AppendBasicBlockInContext, void *context, void *function, const char *name)                              \
    X(void *, GetFirstInstruction, void *block)                                                                        \
    X(void *, GetLastInstruction, void *block)                                                                         \
    X(void *, GetNextInstruction, void *instruction)                                                                   \
    X(void *, GetPreviousInstruction, void *instruction)                                                               \
    X(void *, GetInstructionParent, void *instruction)                                                                 \
    X(int, GetInstructionOpcode, void *value)                                                                          \
    X(void *, InstructionClone, void *instruction)                                                                     \
    X(void, InstructionEraseFromParent, void *instruction)                                                             \
    X(int, GetNumOperands, void *user)                                                                                 \
    X(void *, GetOperand, void *user, unsigned index)                                                                  \
    X(void, SetOperand, void *user, unsigned index, void *value)                                                       \
    X(void *, GetFirstUse, void *value)                                                                                \
    X(void *, GetNextUse, void *use)                                                                                   \
    X(void, ReplaceAllUsesWith, void *old, void *replacement)                                                          \
    X(int, GetAtomicRMWBinOp, void *instruction)                                                                       \
    X(int, GetICmpPredicate, void *instruction)                                                                        \
    X(int, GetFCmpPredicate, void *instruction)                                                                        \
    X(unsigned, GetAlignment, void *instruction)                                                                       \
    X(void *, GetGEPSourceElementType, void *instruction)                                                              \
    X(unsigned, GetNumMaskElements, void *shuffle)                                                                     \
    X(int, GetMaskValue, void *shuffle, unsigned index)                                                                \
    X(void *, GetCalledValue, void *call)                                                                              \
    X(void *, GetIncomingBlock, void *phi, unsigned index)                                                             \
    X(void, AddIncoming, void *phi, void **values, void **blocks, unsigned count)                                      \
    X(void *, IsAFunction, void *value)                                                                                \
    X(int, IsConstant, void *value)                                                                                    \
    X(int, IsUndef, void *value)                                                                                       \
    X(int, IsNull, void *value)                                                                                        \
    X(void *, TypeOf, void *value)                                                                                     \
    X(int, GetTypeKind, void *type)                                                                                    \
    X(void *, GetElementType, void *vector)                                                                            \
    X(unsigned, GetVectorSize, void *vector)                                                                           \
    X(unsigned, GetIntTypeWidth, void *type)                                                                           \
    X(void *, Int32TypeInContext, void *context)                                                                       \
    X(void *, VectorType, void *element, unsigned count)                                                               \
    X(void *, FunctionType, void *result, void **parameters, unsigned count, int variadic)                             \
    X(void *, ConstStructInContext, void *context, void **members, unsigned count, int packed)                         \
    X(void *, CreateBuilderInContext, void *context)                                                                   \
    X(void, DisposeBuilder, void *builder)                                                                             \
    X(void, PositionBuilderAtEnd, void *builder, void *block)                                                          \
    X(void, PositionBuilderBefore, void *builder, void *instruction)                                                   \
    X(void, InsertIntoBuilder, void *builder, void *instruction)                                                       \
    X(void *, BuildCall2, void *builder, void *type, void *function, void **arguments, unsigned count, const char *)   \
    X(void *, GetNamedFunction, void *module, const char *name)                                                        \
    X(void *, GetModuleDataLayout, void *module)                                                                       \
    X(unsigned, PreferredAlignmentOfType, void *layout, void *type)                                                    \
    X(unsigned long long, ABISizeOfType, void *layout, void *type)                                                     \
    X(void *, GetUser, void *use)                                                                                      \
    X(void *, GetOperandUse, void *user, unsigned index)                                                               \
    X(void *, GetBasicBlockParent, void *block)                                                                        \
    X(void *, InsertBasicBlockInContext, void *context, void *before, const char *name)                                \
    X(void, InstructionRemoveFromParent, void *instruction)                                                            \
    X(unsigned, GetNumSuccessors, void *jump)                                                                          \
    X(void *, GetSuccessor, void *jump, unsigned index)                                                                \
    X(void, SetSuccessor, void *jump, unsigned index, void *block)                                                     \
    X(void, AddCase, void *jump, void *value, void *block)                                                             \
    X(void *, GetAllocatedType, void *variable)                                                                        \
    X(int, PointerTypeIsOpaque, void *type)                                                                            \
    X(void *, Int8TypeInContext, void *context)                                                                        \
    X(void *, ConstInt, void *type, unsigned long long value, int is_signed)                                           \
    X(void *, ConstNull, void *type)                                                                                   \
    X(unsigned long long, ConstIntGetZExtValue, void *constant)                                                        \
    X(void *, BuildSwitch, void *builder, void *value, void *otherwise, unsigned cases)                                \
    X(void *, BuildICmp, void *builder, int predicate, void *left, void *right, const char *name)                      \
    X(void *, BuildGEP2, void *builder, void *type, void *address, void **indices, unsigned count, const char *name)   \
    X(void *, BuildRet, void *builder, void *value)                                                                    \
    X(void *, BuildAlloca, void *builder, void *type, const char *name)                                                \
    X(void *, BuildStore, void *builder, void *value, void *address)                                                   \
    X(void, SetAlignment, void *instruction, unsigned bytes)                                                           \
    X(const char *, GetValueName2, void *value, size_t *length)                                                        \
    X(void *, BuildRetVoid, void *builder)                                                                             \
    X(void *, BuildPhi, void *builder, void *type, const char *name)                                                   \
    X(void *, BuildSExt, void *builder, void *value, void *type, const char *name)                                     \
    X(void *, BuildTrunc, void *builder, void *value, void *type, const char *name)                                    \
    X(void *, BuildStructGEP2, void *builder, void *type, void *address, unsigned index, const char *name)             \
    X(void *, BuildLoad2, void *builder, void *type, void *address, const char *name)

typedef struct llvm {
#define DECLARE(result, name, ...) result (*(name))(__VA_ARGS__);
    LLVM_CALLS(DECLARE)
#undef DECLARE
} llvm;

#define EACH_BLOCK(l, function, block)                                                                                 \
    for (void *(block) = (l)->GetFirstBasicBlock(function); (block); (block) = (l)->GetNextBasicBlock(block))
#define EACH_INSTRUCTION(l, block, at)                                                                                 \
    for (void *(at) = (l)->GetFirstInstruction(block); (at); (at) = (l)->GetNextInstruction(at))

enum { LLVM_INTERNAL_LINKAGE = 8, LLVM_EQUAL = 32 };

enum { TYPE_VOID = 0, TYPE_HALF = 1, TYPE_FLOAT = 2, TYPE_INTEGER = 8, TYPE_VECTOR = 13 };

enum {
    OP_ADD = 8,
    OP_FADD = 9,
    OP_SUB = 10,
    OP_FSUB = 11,
    OP_MUL = 12,
    OP_FMUL = 13,
    OP_UDIV = 14,
    OP_SDIV = 15,
    OP_FDIV = 16,
    OP_UREM = 17,
    OP_SREM = 18,
    OP_AND = 23,
    OP_OR = 24,
    OP_XOR = 25,
    OP_ALLOCA = 26,
    OP_LOAD = 27,
    OP_STORE = 28,
    OP_GET_ELEMENT_POINTER = 29,
    OP_TRUNC = 30,
    OP_SI_TO_FP = 36,
    OP_BIT_CAST = 41,
    OP_ICMP = 42,
    OP_FCMP = 43,
    OP_PHI = 44,
    OP_CALL = 45,
    OP_INSERT_ELEMENT = 51,
    OP_SHUFFLE_VECTOR = 52,
    OP_EXTRACT_VALUE = 53,
    OP_INSERT_VALUE = 54,
    OP_FENCE = 55,
    OP_ATOMIC_RMW = 57,
    OP_FREEZE = 68,
};

// The first instruction after this one that is no phi.
static inline void *after_phis(const llvm *l, void *instruction) {
    do
        instruction = l->GetNextInstruction(instruction);
    while (l->GetInstructionOpcode(instruction) == OP_PHI);
    return instruction;
}
