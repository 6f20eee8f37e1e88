// Preloaded into tests, which spend most of their time in lavapipe's LLVM. Under GALLIVM_PERF=nopt it halves that time,
// with two settings that Mesa does not offer. Otherwise it changes nothing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Part of LLVM's C API.
typedef struct llvm {
    void *(*run_passes)(void *module, const char *passes, void *machine, void *options);
    void (*parse_options)(int count, const char *const *arguments, const char *overview);
    void *(*first_function)(void *module);
    void *(*next_function)(void *function);
    void (*add_attribute)(void *function, const char *name, const char *value);
} llvm;

// Several drivers may be loaded, each with an LLVM of its own.
static llvm llvm_of(const void *caller) {
    Dl_info found = {0};
    void *driver = dladdr(caller, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *scope = driver ? driver : RTLD_NEXT;
    llvm calls;
    *(void **)&calls.run_passes = dlsym(scope, "LLVMRunPasses");
    *(void **)&calls.parse_options = dlsym(scope, "LLVMParseCommandLineOptions");
    *(void **)&calls.first_function = dlsym(scope, "LLVMGetFirstFunction");
    *(void **)&calls.next_function = dlsym(scope, "LLVMGetNextFunction");
    *(void **)&calls.add_attribute = dlsym(scope, "LLVMAddTargetDependentFunctionAttr");
    if (driver)
        dlclose(driver);
    return calls;
}

// Mesa passes each shader through this before it generates code.
// NOLINTNEXTLINE(misc-use-internal-linkage)
__attribute__((visibility("default"))) void *LLVMRunPasses(void *module, const char *passes, void *machine,
                                                           void *options) {
    const llvm calls = llvm_of(__builtin_return_address(0));
    const char *setting = getenv("GALLIVM_PERF");
    if (setting && strstr(setting, "nopt")) {
        // The DAG combiner is an optimizer that nopt leaves on. An LLVM that lacks the option ignores it.
        static _Atomic int parsed;
        if (!parsed++)
            calls.parse_options(2, (const char *const[]){"lavapipe", "-combiner-disabled"}, "");
        // Tuned for most other processors, a load of eight lanes becomes eight branches in place of a gather.
        for (void *function = calls.first_function(module); function; function = calls.next_function(function))
            calls.add_attribute(function, "tune-cpu", "skylake");
    }
    return calls.run_passes(module, passes, machine, options);
}
