// Preloaded into tests, which spend most of their time in lavapipe's LLVM. Under GALLIVM_PERF=nopt it cuts that time to
// a tenth, in ways that Mesa does not offer. Otherwise it changes nothing.
#define _GNU_SOURCE
#include "barriers.h"
#include "outline.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define SPLIT "default<O0>"
// Splitting leaves dead copies of a shader, and these cheap passes keep them from the code generator.
#define CLEAN_UP "function(simplifycfg,sroa,early-cse,simplifycfg,adce)"

enum { SCATTER_PARAMETERS = 3, LONG_SHADER_INSTRUCTIONS = 2500 };

static bool is_wanted(void) {
    const char *flags = getenv("GALLIVM_PERF");
    return flags && strstr(flags, "nopt");
}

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
    calls->SetLinkage(outlined, LLVM_INTERNAL_LINKAGE);
    calls->ReplaceAllUsesWith(function, outlined);
    calls->GetParams(outlined, parameters);
    void *builder = calls->CreateBuilderInContext(context);
    calls->PositionBuilderAtEnd(builder, calls->AppendBasicBlockInContext(context, outlined, ""));
    calls->BuildCall2(builder, type, function, parameters, SCATTER_PARAMETERS, "");
    calls->BuildRetVoid(builder);
    calls->DisposeBuilder(builder);
}

// Calls make a shader run slower, which only the compiling of a long one repays.
static bool is_long(const llvm *calls, void *module) {
    int count = 0;
    for (void *function = calls->GetFirstFunction(module); function; function = calls->GetNextFunction(function))
        EACH_BLOCK (calls, function, block)
            EACH_INSTRUCTION (calls, block, at)
                count++;
    return count > LONG_SHADER_INSTRUCTIONS;
}

// Mesa names most values, and nothing reads the names.
// NOLINTNEXTLINE(misc-use-internal-linkage)
__attribute__((visibility("default"))) void *LLVMContextCreate(void) {
    const llvm calls = llvm_of(__builtin_return_address(0));
    void *context = calls.ContextCreate();
    calls.ContextSetDiscardValueNames(context, is_wanted());
    return context;
}

// Mesa passes each shader through this twice, first to split it at its barriers. Here the second call does it all.
// NOLINTNEXTLINE(misc-use-internal-linkage)
__attribute__((visibility("default"))) void *LLVMRunPasses(void *module, const char *passes, void *machine,
                                                           void *options) {
    const llvm calls = llvm_of(__builtin_return_address(0));
    if (!is_wanted())
        return calls.RunPasses(module, passes, machine, options);
    if (strcmp(passes, SPLIT) == 0)
        return NULL;
    // The DAG combiner is an optimizer that nopt leaves on. An LLVM that lacks the option ignores it.
    static _Atomic int parsed;
    if (!parsed++)
        calls.ParseCommandLineOptions(2, (const char *const[]){"lavapipe", "-combiner-disabled"}, "");
    bool lowered = lower_barriers(&calls, module, machine, options);
    void *failure = calls.RunPasses(module, lowered ? "simplifycfg,adce" : SPLIT "," CLEAN_UP, machine, options);
    bool outlined = is_long(&calls, module);
    if (outlined)
        outline_module(&calls, module);
    for (void *function = calls.GetFirstFunction(module); function; function = calls.GetNextFunction(function)) {
        if (!outlined)
            outline_scatter(&calls, module, function);
        // Tuned for most other processors, a load of eight lanes becomes eight branches in place of a gather.
        calls.AddTargetDependentFunctionAttr(function, "tune-cpu", "skylake");
    }
    return failure;
}
