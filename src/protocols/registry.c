#include "protocols/registry.h"

#include "base/numbers.h"

static const protocol *const protocols[] = {
    &openai_protocol, &responses_protocol, &anthropic_protocol, &ollama_protocol, &cohere_protocol,
};

const endpoint *endpoint_at(uint32_t number) {
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        for (const endpoint *one = protocols[i]->endpoints; one->path; one++)
            if (number-- == 0)
                return one;
    return NULL;
}

uint32_t endpoint_number(const endpoint *known) {
    uint32_t number = 0;
    while (endpoint_at(number) != known)
        number++;
    return number;
}

const char *path_without_version(const char *path) {
    while (strncmp(path, "/v1/", strlen("/v1/")) == 0)
        path += strlen("/v1");
    return path;
}

const endpoint *endpoint_find(const char *path) {
    const char *wanted = path_without_version(path);
    const endpoint *one = NULL;
    for (uint32_t number = 0; (one = endpoint_at(number)); number++)
        if (strcmp(wanted, path_without_version(one->path)) == 0)
            break;
    return one;
}

const protocol *protocol_of_path(const char *path) {
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        const char *prefix = protocols[i]->prefix ? path_without_version(protocols[i]->prefix) : NULL;
        if (prefix && strncmp(path_without_version(path), prefix, strlen(prefix)) == 0)
            return protocols[i];
    }
    return &openai_protocol;
}
