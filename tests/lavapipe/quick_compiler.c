// Preloaded into tests, which spend most of their time in lavapipe's LLVM. Under GALLIVM_PERF=nopt it cuts that time to
// a fifth, with settings that Mesa does not offer. Otherwise it changes nothing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Part of LLVM's C API, by its own names.
#define LLVM_CALLS(X)                                                                                                  \
    X(void *, RunPasses, void *module, const char *passes, void *machine, void *options)                               \
    X(void, ParseCommandLineOptions, int count, const char *const *arguments, const char *overview)                    \
    X(void *, GetModuleContext, void *module)                                                                          \
    X(void *, GetFirstFunction, void *module)                                                                          \
    X(void *, GetNextFunction, void *function)                                                                         \
    X(const char *, GetValueName2, void *value, size_t *length)                                                        \
    X(void *, GlobalGetValueType, void *function)                                                                      \
    X(void *, AddFunction, void *module, const char *name, void *type)                                                 \
    X(void, SetLinkage, void *function, int linkage)                                                                   \
    X(void, AddTargetDependentFunctionAttr, void *function, const char *name, const char *value)                       \
    X(void, ReplaceAllUsesWith, void *old, void *replacement)                                                          \
    X(unsigned, CountParams, void *function)                                                                           \
    X(void, GetParams, void *function, void **parameters)                                                              \
    X(void *, AppendBasicBlockInContext, void *context, void *function, const char *name)                              \
    X(void *, CreateBuilderInContext, void *context)                                                                   \
    X(void, PositionBuilderAtEnd, void *builder, void *block)                                                          \
    X(void *, BuildCall2, void *builder, void *type, void *function, void **arguments, unsigned count, const char *)   \
    X(void *, BuildRetVoid, void *builder)                                                                             \
    X(void, DisposeBuilder, void *builder)

typedef struct llvm {
#define DECLARE(result, name, ...) result (*(name))(__VA_ARGS__);
    LLVM_CALLS(DECLARE)
} llvm;

enum { INTERNAL_LINKAGE = 8, SCATTER_PARAMETERS = 3 };

// Several drivers may be loaded, each with an LLVM of its own.
static llvm llvm_of(const void *caller) {
    Dl_info found = {0};
    void *driver = dladdr(caller, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *scope = driver ? driver : RTLD_NEXT;
    llvm calls;
#define FIND(result, name, ...) *(void **)&calls.name = dlsym(scope, "LLVM" #name);
    LLVM_CALLS(FIND)
    if (driver)
        dlclose(driver);
    return calls;
}

// Every store of a shader is a scatter, which becomes a branch for each lane. In a function, that is compiled once.
static void outline_scatter(const llvm *calls, void *module, void *function) {
    static const char prefix[] = "llvm.masked.scatter.";
    size_t length = 0;
    // Older LLVMs also pass the alignment, which must stay a constant.
    if (strncmp(calls->GetValueName2(function, &length), prefix, sizeof prefix - 1) != 0 ||
        calls->CountParams(function) != SCATTER_PARAMETERS)
        return;
    void *context = calls->GetModuleContext(module), *type = calls->GlobalGetValueType(function);
    void *outlined = calls->AddFunction(module, "scatter", type), *parameters[SCATTER_PARAMETERS];
    calls->SetLinkage(outlined, INTERNAL_LINKAGE);
    calls->ReplaceAllUsesWith(function, outlined);
    calls->GetParams(outlined, parameters);
    void *builder = calls->CreateBuilderInContext(context);
    calls->PositionBuilderAtEnd(builder, calls->AppendBasicBlockInContext(context, outlined, ""));
    calls->BuildCall2(builder, type, function, parameters, SCATTER_PARAMETERS, "");
    calls->BuildRetVoid(builder);
    calls->DisposeBuilder(builder);
}

// Mesa passes each shader through this twice: to split it at its barriers, and then, under nopt, with "mem2reg".
// NOLINTNEXTLINE(misc-use-internal-linkage)
__attribute__((visibility("default"))) void *LLVMRunPasses(void *module, const char *passes, void *machine,
                                                           void *options) {
    const llvm calls = llvm_of(__builtin_return_address(0));
    if (strcmp(passes, "mem2reg") != 0)
        return calls.RunPasses(module, passes, machine, options);
    // The DAG combiner is an optimizer that nopt leaves on. An LLVM that lacks the option ignores it.
    static _Atomic int parsed;
    if (!parsed++)
        calls.ParseCommandLineOptions(2, (const char *const[]){"lavapipe", "-combiner-disabled"}, "");
    for (void *function = calls.GetFirstFunction(module); function; function = calls.GetNextFunction(function)) {
        outline_scatter(&calls, module, function);
        // Tuned for most other processors, a load of eight lanes becomes eight branches in place of a gather.
        calls.AddTargetDependentFunctionAttr(function, "tune-cpu", "skylake");
    }
    // Splitting leaves two dead copies of a shader, and these cheap passes keep them from the code generator.
    return calls.RunPasses(module, "simplifycfg,sroa,early-cse<memssa>,instsimplify,simplifycfg,adce", machine,
                           options);
}
