// Takes the place of libpsl in a package, and answers as one that was built without its list. libcurl wants that list
// for cookies, which gunnel never turns on, and conda-forge's libpsl would bring ICU's 36 MB and libstdc++ with it.
#include <stddef.h>

// NOLINTBEGIN(misc-use-internal-linkage): libcurl links to them
const void *psl_builtin(void) {
    return NULL;
}

void *psl_latest(const char *file) {
    (void)file;
    return NULL;
}

void psl_free(void *list) {
    (void)list;
}

int psl_is_public_suffix(const void *list, const char *domain) {
    (void)list, (void)domain;
    return 1;
}

int psl_is_cookie_domain_acceptable(const void *list, const char *host, const char *domain) {
    (void)list, (void)host, (void)domain;
    return 0;
}

int psl_check_version_number(int version) {
    (void)version;
    return 0;
}

const char *psl_get_version(void) {
    return "none";
}
// NOLINTEND(misc-use-internal-linkage)
