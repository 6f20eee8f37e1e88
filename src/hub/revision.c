#include "hub/revision.h"

#include "formats/file_names.h"
#include "hub/http.h"
#include "hub/platform.h"

#include <stdlib.h>

enum { TREE_FORMAT = 1, MAX_FILES = 200000, MAX_PAGES = 1000, MAX_NAME_BYTES = 1024, MAX_SNAPSHOT_DEPTH = 4 };

static const char *string_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

// Names and hashes become paths, so only these may enter a revision.
static bool is_usable_name(const char *name) {
    return name && strlen(name) <= MAX_NAME_BYTES && name_stays_inside(name);
}

static bool is_usable_entry(const json_t *entry) {
    const json_t *size = json_object_get(entry, "size");
    return json_is_integer(size) && json_integer_value(size) >= 0 &&
           is_hex_digest(string_at(entry, "blob_id"), SHA1_DIGITS) &&
           (!json_object_get(entry, "lfs_sha256") || is_hex_digest(string_at(entry, "lfs_sha256"), SHA256_DIGITS));
}

bool revision_find(const revision *version, const char *name, repo_file *file) {
    const json_t *entry = json_object_get(version->files, name);
    const char *large = string_at(entry, "lfs_sha256");
    *file = (repo_file){.name = name,
                        .bytes = (uint64_t)json_integer_value(json_object_get(entry, "size")),
                        .hash = large ? large : string_at(entry, "blob_id")};
    return entry;
}

void revision_free(revision *version) {
    json_decref(version->files);
    *version = (revision){0};
}

// ---- From the Hub ----

typedef struct api_reply {
    hub_job *job;
    http_transfer transfer;
    text body;
} api_reply;

static bool keep_body(void *user, span bytes) {
    api_reply *reply = user;
    text_truncate(&reply->body, (size_t)reply->transfer.received);
    text_append(&reply->body, bytes.data, bytes.length);
    return !reply->body.failed || FAIL_MEMORY(reply->job->error);
}

static bool unexpected_reply(hub_job *job) {
    return FAIL(job->error, GNL_ERROR_FORMAT,
                "%s did not describe %s as the Hugging Face Hub does; check HF_ENDPOINT, any proxy, and whether the "
                "network wants a login",
                job->endpoint, job->repo);
}

static json_t *ask_api(hub_job *job, const char *route) {
    api_reply reply = {.job = job};
    reply.transfer = (http_transfer){.url = job_format(job, "%s/api/models/%s/%s", job->endpoint, job->repo, route),
                                     .limit = MAX_JSON_BYTES,
                                     .write = keep_body,
                                     .user = &reply};
    json_t *json = NULL;
    if (http_get(job, &reply.transfer)) {
        json = json_loadb(text_string(&reply.body), (size_t)reply.transfer.received, 0, NULL);
        if (!json)
            unexpected_reply(job);
    }
    text_free(&reply.body);
    return json;
}

// `*whole` is cleared when a file is left out.
static bool add_listed_file(hub_job *job, revision *newest, const json_t *item, bool *whole) {
    const char *type = string_at(item, "type");
    if (!type || strcmp(type, "file") != 0)
        return true;
    if (!is_usable_name(string_at(item, "path"))) {
        *whole = false;
        return true;
    }
    const json_t *large = json_object_get(item, "lfs");
    const char *large_hash = string_at(large, "oid");
    // The Hub lists a gated repository to everyone, with stars in place of the hashes.
    if (large_hash && large_hash[0] == '*')
        return FAIL(job->error, GNL_ERROR_IO,
                    "%s is gated; accept its terms at %s/%s, and set HF_TOKEN to a token that may read it", job->repo,
                    job->endpoint, job->repo);
    const char *xet_hash = string_at(item, "xetHash");
    json_t *entry =
        json_pack("{s:O*, s:s*, s:s*, s:O*, s:s*}", "size", json_object_get(item, "size"), "blob_id",
                  string_at(item, "oid"), "lfs_sha256", large_hash, "lfs_size", json_object_get(large, "size"),
                  "xet_hash", is_hex_digest(xet_hash, SHA256_DIGITS) ? xet_hash : NULL);
    if (json_object_set_new(newest->files, string_at(item, "path"), entry) != 0)
        return FAIL_MEMORY(job->error);
    return is_usable_entry(entry) || unexpected_reply(job);
}

static bool fetch_files(hub_job *job, revision *newest) {
    bool whole = true;
    const char *query = "?recursive=true";
    for (int pages = 0; query; pages++) {
        if (pages == MAX_PAGES || json_object_size(newest->files) > MAX_FILES)
            return FAIL(job->error, GNL_ERROR_LIMIT,
                        "%s lists too many files; download the model with another tool, and name its path", job->repo);
        json_t *page = ask_api(job, job_format(job, "tree/%s%s", newest->commit, query));
        bool ok = page && (json_is_array(page) || unexpected_reply(job));
        for (size_t i = 0; ok && i < json_array_size(page); i++)
            ok = add_listed_file(job, newest, json_array_get(page, i), &whole);
        json_decref(page);
        if (!ok)
            return false;
        query = http_next_page(job);
    }
    // Other clients trust a saved tree to be whole. Failing to save it costs only a request, the next time.
    json_t *tree = whole ? json_pack("{s:i, s:O}", "format_version", TREE_FORMAT, "files", newest->files) : NULL;
    char *saved = json_dumps(tree, JSON_INDENT(1) | JSON_SORT_KEYS);
    if (saved)
        cache_write_text(job, cache_tree(job, newest->commit), saved);
    free(saved);
    json_decref(tree);
    return true;
}

// ---- From the cache ----

static json_t *load_tree(hub_job *job, const char *commit) {
    json_t *tree = cache_read_json(job, cache_tree(job, commit));
    json_t *files = json_object_get(tree, "files");
    bool ok = json_integer_value(json_object_get(tree, "format_version")) == TREE_FORMAT && json_is_object(files);
    const char *name = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(files, next, name, entry) {
        ok = ok && is_usable_entry(entry);
        if (!is_usable_name(name))
            json_object_del(files, name);
    }
    files = ok ? json_incref(files) : NULL;
    json_decref(tree);
    return files;
}

typedef struct snapshot_walk {
    hub_job *job;
    revision *version;
    const char *prefix;
    int depth;
} snapshot_walk;

static void add_present_file(void *user, const char *entry) {
    const snapshot_walk *walk = user;
    const char *name = job_format(walk->job, "%s%s", walk->prefix, entry);
    const char *path = cache_snapshot(walk->job, walk->version->commit, name);
    uint64_t bytes = 0;
    path_kind kind = platform_path_kind(path, &bytes);
    if (kind == PATH_FILE)
        json_object_set_new(walk->version->files, name, json_pack("{s:I}", "size", (json_int_t)bytes));
    else if (kind == PATH_FOLDER && walk->depth < MAX_SNAPSHOT_DEPTH)
        platform_list(path, add_present_file,
                      &(snapshot_walk){walk->job, walk->version, job_format(walk->job, "%s/", name), walk->depth + 1});
}

revision revision_load(hub_job *job, const char *commit) {
    revision version = {.commit = commit, .files = load_tree(job, commit)};
    if (!version.files) {
        version.files = json_object();
        version.partial = true;
        platform_list(cache_snapshot(job, commit, ""), add_present_file, &(snapshot_walk){job, &version, "", 0});
    }
    return version;
}

bool revision_fetch(hub_job *job, revision *newest) {
    json_t *description = ask_api(job, "revision/main");
    if (!description)
        return false;
    const char *commit = string_at(description, "sha");
    *newest = (revision){.commit = is_hex_digest(commit, SHA1_DIGITS) ? job_format(job, "%s", commit) : NULL};
    json_decref(description);
    if (!newest->commit)
        return unexpected_reply(job);
    newest->files = json_object();
    return fetch_files(job, newest);
}
