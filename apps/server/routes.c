#define _DEFAULT_SOURCE
#include "server/routes.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "protocols/ollama/ollama.h"
#include "server/listings.h"
#include "server/page.h"

static enum MHD_Result answer_health(exchange *request, const char *path) {
    (void)path;
    text body = {0};
    bool is_well = relay_write_health(request->server->relay, request->has_key, &body);
    return exchange_respond_text(request, is_well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, "application/json",
                                 &body);
}

static enum MHD_Result answer_metrics(exchange *request, const char *path) {
    (void)path;
    text body = {0};
    relay_write_metrics(request->server->relay, &body);
    return exchange_respond_text(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &body);
}

static enum MHD_Result answer_version(exchange *request, const char *path) {
    (void)path;
    text body = {0};
    text_printf(&body, "{\"version\":\"%s\",\"gunnel\":\"%s\"}", OLLAMA_API_VERSION, gnl_version());
    return exchange_respond_text(request, MHD_HTTP_OK, "application/json", &body);
}

static const page_file *find_page_file(const char *path) {
    const char *name = strcmp(path, "/") == 0 ? "/index.html" : path;
    for (const page_file *file = page_files; file->name; file++)
        if (name[0] == '/' && strcmp(name + 1, file->name) == 0)
            return file;
    return NULL;
}

static enum MHD_Result answer_page(exchange *request, const char *path) {
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},   {".svg", "image/svg+xml"},
        {"", "text/plain; charset=utf-8"},
    };
    const page_file *file = find_page_file(path);
    size_t type = 0;
    while (type + 1 < COUNT_OF(types) && !name_ends_with(file->name, types[type][0]))
        type++;
    return exchange_respond(request, MHD_HTTP_OK, types[type][1],
                            MHD_create_response_from_buffer(file->length, (void *)file->bytes, MHD_RESPMEM_PERSISTENT));
}

// Those that the front answers itself. The paths of workers are in protocols/registry.c.
static const route routes[] = {
    {"/v1/models", .answer = listings_answer_models}, {"/api/tags", .answer = listings_answer_tags},
    {"/api/ps", .answer = listings_answer_ps},        {"/api/show", listings_answer_show, .takes_post = true},
    {"/api/version", .answer = answer_version},       {"/metrics", .answer = answer_metrics},
    {"/health", answer_health, .is_public = true},
};

// It holds nothing secret, and has to load before it can ask for the key.
static const route page = {"/", answer_page, .is_public = true};

static route find_own_route(const char *path) {
    const char *wanted = path_without_version(path);
    if (strncmp(wanted, "/models/", strlen("/models/")) == 0)
        wanted = "/models";
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(wanted, path_without_version(routes[i].path)) == 0)
            return routes[i];
    return find_page_file(path) ? page : (route){0};
}

route route_find(const char *path) {
    const endpoint *served = endpoint_find(path);
    if (served)
        return (route){served->path, .endpoint = served, .protocol = served->protocol, .takes_post = true};
    route own = find_own_route(path);
    own.protocol = protocol_of_path(path);
    return own;
}
