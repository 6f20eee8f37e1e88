#include "hub/download.h"

#include "base/numbers.h"
#include "hub/http.h"
#include "hub/platform.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>

enum { CHUNK_BYTES = 64 * 1024 };

typedef struct download {
    hub_job *job;
    const char *commit;
    const repo_file *file;
    const char *blob, *draft;
    FILE *out;
} download;

static const char *url_of(hub_job *job, const char *commit, const repo_file *file) {
    return job_format(job, "%s/%s/resolve/%s/%s", job->endpoint, job->repo, commit, http_escape_path(job, file->name));
}

static const char *blob_of(hub_job *job, const repo_file *file) {
    return job_format(job, "%s/blobs/%s", job->folder, file->hash ? file->hash : "");
}

const char *download_cached_path(hub_job *job, const char *commit, const repo_file *file) {
    const char *path = cache_snapshot(job, commit, file->name), *blob = blob_of(job, file);
    if (cache_has_size(path, file->bytes))
        return path;
    return cache_has_size(blob, file->bytes) ? blob : NULL;
}

static bool read_failed(hub_job *job, const char *path) {
    return FAIL(job->error, GNL_ERROR_IO, "cannot read %s (%s); check its permissions and the disk", path,
                strerror(errno));
}

// ---- Parts of a file ----

static bool keep_bytes(void *user, span bytes) {
    text_append(user, bytes.data, bytes.length);
    return true;
}

static bool read_range(hub_job *job, const char *path, uint64_t start, uint64_t end, text *bytes) {
    FILE *in = platform_open(path, "rb");
    bool ok = in && platform_seek(in, start);
    char chunk[CHUNK_BYTES];
    for (size_t length = 0; ok && start < end; start += length) {
        length = (size_t)MIN(end - start, sizeof chunk);
        ok = fread(chunk, 1, length, in) == length && keep_bytes(bytes, (span){chunk, length});
    }
    ok = ok || read_failed(job, path);
    if (in)
        fclose(in);
    return ok;
}

bool download_range(hub_job *job, const char *commit, const repo_file *file, uint64_t start, uint64_t end,
                    text *bytes) {
    const char *cached = download_cached_path(job, commit, file);
    http_transfer transfer = {.url = url_of(job, commit, file),
                              .received = start,
                              .limit = file->bytes,
                              .end = end,
                              .file = file->name,
                              .write = keep_bytes,
                              .user = bytes};
    return (start >= end || (cached ? read_range(job, cached, start, end, bytes) : http_get(job, &transfer))) &&
           (!bytes->failed || FAIL_MEMORY(job->error));
}

// ---- Whole files ----

static bool append(void *user, span bytes) {
    download *task = user;
    return fwrite(bytes.data, 1, bytes.length, task->out) == bytes.length || cache_write_failed(task->job, task->draft);
}

// Completes the draft, which has `have` bytes.
static bool receive_draft(download *task, uint64_t have) {
    hub_job *job = task->job;
    http_transfer transfer = {
        .url = url_of(job, task->commit, task->file),
        .received = have,
        .limit = task->file->bytes,
        .file = task->file->name,
        .write = append,
        .user = task,
    };
    task->out = cache_open(job, task->draft, have ? "ab" : "wb");
    if (!task->out)
        return false;
    // Unbuffered, so that whatever has arrived outlives a killed process.
    setvbuf(task->out, NULL, _IONBF, 0);
    bool ok = (have == transfer.limit || http_get(job, &transfer)) &&
              (platform_sync(task->out) || cache_write_failed(job, task->draft));
    fclose(task->out);
    return ok;
}

static bool digest_file(download *task, const char *path, FILE *in, EVP_MD_CTX *digest) {
    const repo_file *file = task->file;
    bool large = strlen(file->hash) == SHA256_DIGITS;
    // Git hashes a header first, with its terminator.
    const char *header = job_format(task->job, "blob %" PRIu64, file->bytes);
    bool ok = EVP_DigestInit_ex(digest, large ? EVP_sha256() : EVP_sha1(), NULL) &&
              (large || EVP_DigestUpdate(digest, header, strlen(header) + 1));
    const char *label = job_format(task->job, "checking %s", file->name);
    char chunk[CHUNK_BYTES];
    for (uint64_t done = 0; ok && !feof(in) && !ferror(in); done += sizeof chunk) {
        ok = EVP_DigestUpdate(digest, chunk, fread(chunk, 1, sizeof chunk, in));
        if (file->bytes && !job_progress(task->job, label, MIN(done, file->bytes - 1), file->bytes))
            return false;
    }
    return (ok && !ferror(in)) || read_failed(task->job, path);
}

// Hashes what is on the disk rather than what was sent there, which also covers earlier attempts and other writers.
// A wrong hash is GNL_ERROR_FORMAT.
static bool verify(download *task, const char *path) {
    FILE *in = platform_open(path, "rb");
    if (!in)
        return read_failed(task->job, path);
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool ok = digest ? digest_file(task, path, in, digest) : FAIL_MEMORY(task->job->error);
    fclose(in);
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    if (ok)
        EVP_DigestFinal_ex(digest, sum, &length);
    EVP_MD_CTX_free(digest);
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    for (size_t i = 0; i < length; i++)
        snprintf(hex + 2 * i, 3, "%02x", sum[i]);
    return ok && (strcmp(hex, task->file->hash) == 0 ||
                  FAIL(task->job->error, GNL_ERROR_FORMAT,
                       "%s arrived damaged (its hash is wrong) and was discarded; try again, and check any proxy",
                       task->file->name));
}

static bool fetch_blob(download *task) {
    hub_job *job = task->job;
    uint64_t have = 0;
    if (platform_path_kind(task->draft, &have) != PATH_FILE || have > task->file->bytes)
        have = 0;
    while (!receive_draft(task, have) || !verify(task, task->draft)) {
        if (job->error->status != GNL_ERROR_FORMAT)
            return false;
        platform_remove(task->draft);
        if (!have)
            return false;
        have = 0; // the damage may lie in what an earlier run left
    }
    return (platform_move(task->draft, task->blob) || cache_write_failed(job, task->blob)) &&
           job_progress(job, task->file->name, task->file->bytes, task->file->bytes);
}

// The same lock that huggingface_hub takes. Shows the other process's progress meanwhile.
static bool wait_for_lock(download *task, FILE *lock) {
    for (bool told = false; !platform_try_lock(lock); told = true) {
        if (!told)
            log_write(&task->job->options->log, GNL_LOG_INFO, "waiting for another download of %s", task->file->name);
        uint64_t have = 0;
        platform_path_kind(task->draft, &have);
        if (!job_progress(task->job, task->file->name, have < task->file->bytes ? have : 0, task->file->bytes))
            return false;
        platform_sleep(0.1);
    }
    return true;
}

// Fails only if the check could not be made.
static bool find_damage(download *task, bool *damaged) {
    hub_job *job = task->job;
    const char *cached = download_cached_path(job, task->commit, task->file);
    *damaged = false;
    if (!cached || !task->file->hash || !job->options->refresh)
        return true;
    *damaged = !verify(task, cached);
    return (!*damaged || job->error->status == GNL_ERROR_FORMAT) &&
           job_progress(job, task->file->name, task->file->bytes, task->file->bytes);
}

// Call it with the lock, which another program may have held while it mended the file.
static bool discard_if_damaged(download *task, const char *path) {
    bool damaged = false;
    if (!find_damage(task, &damaged))
        return false;
    if (damaged && ((!platform_remove(path) && errno != ENOENT) || (!platform_remove(task->blob) && errno != ENOENT)))
        return cache_write_failed(task->job, path);
    return true;
}

bool download_file(hub_job *job, const char *commit, const repo_file *file, bool network) {
    const char *path = cache_snapshot(job, commit, file->name);
    download task = {.job = job, .commit = commit, .file = file, .blob = blob_of(job, file)};
    task.draft = job_format(job, "%s.incomplete", task.blob);
    bool damaged = false;
    if (!find_damage(&task, &damaged))
        return false;
    if (damaged)
        log_write(&job->options->log, GNL_LOG_WARNING, "the cached %s is damaged (its hash is wrong)%s", file->name,
                  network ? "; downloading it again" : "");
    else if (cache_has_size(path, file->bytes))
        return true;
    if (!file->hash || (!network && (damaged || !cache_has_size(task.blob, file->bytes))))
        return FAIL(job->error, GNL_ERROR_IO, "the cache lacks %s", file->name);

    FILE *lock = cache_open(job, job_format(job, "%s/%s.lock", job->locks, file->hash), "ab");
    if (!lock)
        return false;
    bool ok = wait_for_lock(&task, lock) && (!damaged || discard_if_damaged(&task, path));
    if (ok && !cache_has_size(path, file->bytes))
        ok = (cache_has_size(task.blob, file->bytes) || (network && fetch_blob(&task))) &&
             cache_link(job, commit, file->name, file->hash);
    fclose(lock);
    return ok;
}
