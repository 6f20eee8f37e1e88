#include "hub/download.h"

#include "hub/http.h"
#include "hub/platform.h"

#include <inttypes.h>
#include <openssl/evp.h>

enum { HASH_CHUNK_BYTES = 64 * 1024 };

typedef struct download {
    hub_job *job;
    const char *commit;
    const repo_file *file;
    const char *blob, *draft;
    FILE *out;
} download;

static bool append(void *user, span bytes) {
    download *task = user;
    return fwrite(bytes.data, 1, bytes.length, task->out) == bytes.length || cache_write_failed(task->job, task->draft);
}

// Completes the draft, which has `have` bytes.
static bool receive_draft(download *task, uint64_t have) {
    hub_job *job = task->job;
    http_transfer transfer = {
        .url = job_format(job, "%s/%s/resolve/%s/%s", job->endpoint, job->repo, task->commit,
                          http_escape_path(job, task->file->name)),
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

static bool digest_file(download *task, FILE *in, EVP_MD_CTX *digest) {
    const repo_file *file = task->file;
    bool large = strlen(file->hash) == SHA256_DIGITS;
    // Git hashes a header first, with its terminator.
    const char *header = job_format(task->job, "blob %" PRIu64, file->bytes);
    bool ok = EVP_DigestInit_ex(digest, large ? EVP_sha256() : EVP_sha1(), NULL) &&
              (large || EVP_DigestUpdate(digest, header, strlen(header) + 1));
    char chunk[HASH_CHUNK_BYTES];
    while (ok && !feof(in) && !ferror(in)) {
        ok = EVP_DigestUpdate(digest, chunk, fread(chunk, 1, sizeof chunk, in));
        if (file->bytes && !job_progress(task->job, file->name, file->bytes - 1, file->bytes))
            return false;
    }
    return (ok && !ferror(in)) || FAIL(task->job->error, GNL_ERROR_IO, "cannot check %s; try again", task->draft);
}

// Hashes what is on the disk rather than what was sent there, which also covers earlier attempts and other writers.
static bool verify_draft(download *task) {
    FILE *in = platform_open(task->draft, "rb");
    if (!in)
        return cache_write_failed(task->job, task->draft);
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    bool ok = digest ? digest_file(task, in, digest) : FAIL_MEMORY(task->job->error);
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
    while (!receive_draft(task, have) || !verify_draft(task)) {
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

bool download_file(hub_job *job, const char *commit, const repo_file *file, bool network) {
    const char *path = cache_snapshot(job, commit, file->name);
    if (cache_has_size(path, file->bytes))
        return true;
    download task = {.job = job, .commit = commit, .file = file};
    task.blob = job_format(job, "%s/blobs/%s", job->folder, file->hash ? file->hash : "");
    task.draft = job_format(job, "%s.incomplete", task.blob);
    if (!file->hash || (!network && !cache_has_size(task.blob, file->bytes)))
        return FAIL(job->error, GNL_ERROR_IO, "the cache lacks %s", file->name);

    FILE *lock = cache_open(job, job_format(job, "%s/%s.lock", job->locks, file->hash), "ab");
    if (!lock)
        return false;
    bool ok = wait_for_lock(&task, lock);
    if (ok && !cache_has_size(path, file->bytes))
        ok = (cache_has_size(task.blob, file->bytes) || (network && fetch_blob(&task))) &&
             cache_link(job, commit, file->name, file->hash);
    fclose(lock);
    return ok;
}
