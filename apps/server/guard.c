#define _DEFAULT_SOURCE
#include "server/guard.h"

#include "formats/file_names.h"
#include "server/sockets.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

// A part is an array, an object or a string. Parsed, one takes up to 80 times its text.
enum { DEEPEST_NESTING = 128, MOST_PARTS = 1 << 19 };

void guard_init(guard *self, const server_desc *desc, bool loopback) {
    *self = (guard){.desc = desc, .loopback = loopback};
    size_t length = sizeof self->machine;
    if (uv_os_gethostname(self->machine, &length) != 0)
        self->machine[0] = '\0';
    if (desc->key)
        SHA256((const unsigned char *)desc->key, strlen(desc->key), self->key_hash);
}

static bool is_listed(name_list list, const char *name) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i], "*") == 0 || name_matches(name, list.items[i]))
            return true;
    return false;
}

static bool is_own_name(const guard *self, const char *name) {
    struct sockaddr_storage address;
    // No page can rebind a number. Off loopback any may be the server's, as routers and containers translate them.
    if (address_parse(span_of(name), &address))
        return !self->loopback || address_is_loopback(&address);
    return name_matches(name, "localhost") || name_matches(name, self->desc->host) ||
           (!self->loopback && self->machine[0] && name_matches(name, self->machine));
}

bool guard_allows_host(const guard *self, const char *host, api_error *error) {
    if (!host)
        return true; // HTTP/1.0, which no browser speaks
    const char *colon = strrchr(host, ':');
    bool has_port = colon && colon[1 + strspn(colon + 1, "0123456789")] == '\0';
    size_t length = has_port ? (size_t)(colon - host) : strlen(host);
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)length, host);
    if (length < sizeof name &&
        (is_own_name(self, name) || is_listed(self->desc->hosts, name) || is_listed(self->desc->hosts, host)))
        return true;
    error_set(&error->cause, GNL_ERROR_ARGUMENT,
              "the Host header does not name this server; if the name is yours, start the server with --allow-host");
    return api_error_blame(error, NULL, "host_not_allowed");
}

bool guard_allows_origin(const guard *self, const char *origin, const char *host, api_error *error) {
    if (!origin || is_listed(self->desc->origins, origin))
        return true;
    // A proxy may add TLS, so both schemes are the server's own.
    if (host && (name_starts_with(origin, "http://") || name_starts_with(origin, "https://")) &&
        name_matches(strchr(origin, '/') + 2, host))
        return true;
    error_set(&error->cause, GNL_ERROR_ARGUMENT,
              "pages of other origins may not call this server; if the page is yours, start it with --allow-origin");
    return api_error_blame(error, NULL, "origin_not_allowed");
}

// Hashes are compared, so that the time tells nothing of the key, not even its length.
static bool is_the_key(const guard *self, const char *key) {
    if (!key)
        return false;
    key += strspn(key, " ");
    size_t length = strlen(key);
    while (length && key[length - 1] == ' ')
        length--;
    unsigned char hash[sizeof self->key_hash];
    return SHA256((const unsigned char *)key, length, hash) && CRYPTO_memcmp(hash, self->key_hash, sizeof hash) == 0;
}

bool guard_accepts_key(const guard *self, const char *authorization, const char *api_key, api_error *error) {
    bool has_bearer = authorization && name_starts_with(authorization, "Bearer ");
    const char *bearer = has_bearer ? authorization + strlen("Bearer ") : NULL;
    if (!self->desc->key || is_the_key(self, bearer) || is_the_key(self, api_key))
        return true;
    error_set(&error->cause, GNL_ERROR_ARGUMENT,
              "%s; send the server's key as 'Authorization: Bearer KEY' or as 'x-api-key: KEY'",
              bearer || api_key ? "the API key is wrong" : "this server needs an API key");
    return api_error_blame(error, NULL, "invalid_api_key");
}

bool guard_accepts_body(span body, api_error *error) {
    if (body.length && memchr(body.data, '\0', body.length))
        return REFUSE(error, NULL, GNL_ERROR_ARGUMENT, "the body has a NUL byte; send JSON in UTF-8, not UTF-16");
    size_t depth = 0, parts = 0;
    bool quoted = false;
    for (size_t at = 0; at < body.length; at++) {
        char next = body.data[at];
        if (quoted) {
            at += next == '\\';
            quoted = next != '"';
            continue;
        }
        bool opens = next == '[' || next == '{';
        quoted = next == '"';
        parts += opens || quoted;
        depth += opens;
        depth -= depth && (next == ']' || next == '}');
        if (depth > DEEPEST_NESTING || parts > MOST_PARTS)
            return REFUSE(
                error, NULL, GNL_ERROR_LIMIT,
                "the body nests more than %d levels deep, or has more than %d arrays, objects and strings; simplify it",
                DEEPEST_NESTING, MOST_PARTS);
    }
    return true;
}
