// Preloaded into tests. Under GALLIVM_PERF=nopt, lavapipe's LLVM still spends a third of its time in the DAG combiner,
// an optimizer that Mesa has no setting for. This turns it off. With any other driver or setting it does nothing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef void option_parser(int count, const char *const *arguments, const char *overview);

// Mesa calls this function of LLVM's once, before it compiles anything. The real one is empty.
__attribute__((visibility("default"))) void LLVMLinkInMCJIT(void) { // NOLINT(misc-use-internal-linkage)
    const char *setting = getenv("GALLIVM_PERF");
    Dl_info caller;
    if (!setting || !strstr(setting, "nopt") || !dladdr(__builtin_return_address(0), &caller))
        return;
    // Several drivers may be loaded, each with an LLVM of its own. One that lacks the option ignores it.
    void *driver = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return;
    option_parser *parse = NULL;
    *(void **)&parse = dlsym(driver, "LLVMParseCommandLineOptions");
    if (parse)
        parse(2, (const char *const[]){"lavapipe", "-combiner-disabled"}, "");
    dlclose(driver);
}
