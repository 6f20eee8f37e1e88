#include "hub/http.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "hub/cache.h"
#include "hub/platform.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>

// Attempts count from the latest one that brought new bytes.
enum { MAX_ATTEMPTS = 5, MAX_REDIRECTS = 10, BUFFER_BYTES = 512 * 1024 };
// The Hub counts requests over five minutes.
enum { MAX_PAUSE_SECONDS = 60, MAX_RATE_LIMIT_SECONDS = 600 };

typedef struct http_client {
    CURL *curl;
    char fault[CURL_ERROR_SIZE];
    bool has_token;
    bool answered; // until then, a failure to connect means no network, and trying again only delays the news
    bool unavailable;
} http_client;

typedef struct attempt {
    hub_job *job;
    http_transfer *transfer;
    uint64_t start;    // the offset asked for
    uint64_t position; // in this response's body
    bool stopped;      // the job's error says why
} attempt;

static long response_status(const http_client *client) {
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static const char *response_header(const http_client *client, const char *name) {
    struct curl_header *header = NULL;
    return curl_easy_header(client->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : "";
}

static size_t receive(const char *data, size_t size, size_t count, void *user) {
    attempt *current = user;
    http_transfer *transfer = current->transfer;
    size_t length = size * count;
    long status = response_status(current->job->http);
    if (status != 200 && status != 206)
        return 0;
    // A server that ignores the range sends again what has already arrived.
    uint64_t offset = current->position + (status == 206 ? current->start : 0);
    size_t known = (size_t)MIN(length, transfer->received - offset);
    current->position += length;
    span fresh = {data + known, length - known};
    bool surplus = transfer->end && fresh.length > transfer->end - transfer->received;
    fresh.length = surplus ? (size_t)(transfer->end - transfer->received) : fresh.length;
    bool fits = fresh.length <= transfer->limit - transfer->received;
    if (!fits)
        error_set(current->job->error, GNL_ERROR_FORMAT,
                  "%s sent more than the %" PRIu64 " bytes expected; check HF_ENDPOINT and any proxy", transfer->url,
                  transfer->limit);
    current->stopped = !fits || !transfer->write(transfer->user, fresh);
    if (current->stopped)
        return 0;
    transfer->received += fresh.length;
    return surplus ? 0 : length;
}

// The end is announced only once the file has been checked.
static bool report(hub_job *job, const http_transfer *transfer) {
    return !transfer->file || transfer->end ||
           job_progress(job, transfer->file, MIN(transfer->received, transfer->limit - 1), transfer->limit);
}

static int tick(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    attempt *current = user;
    current->stopped = current->stopped || !report(current->job, current->transfer);
    return current->stopped;
}

static const char *first_variable(hub_job *job, const char *const *names) {
    const char *value = NULL;
    for (; *names && !value; names++)
        value = job_variable(job, *names);
    return value;
}

// libcurl sends a bearer token only to the scheme, host and port of the URL that it was given, whatever redirects.
static bool set_token(hub_job *job) {
    if (job_switch(job, "HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return true;
    const char *token = first_variable(job, (const char *[]){"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", NULL});
    if (!token && job->token_file)
        token = cache_read_text(job, job->token_file);
    if (!token)
        return true;
    token += strspn(token, " \t\r\n");
    int length = 0;
    while (token[length] > ' ' && token[length] <= '~')
        length++;
    if (token[length + strspn(token + length, " \t\r\n")])
        return FAIL(job->error, GNL_ERROR_ARGUMENT,
                    "the Hugging Face token holds characters that no token has; correct HF_TOKEN or the token file");
    job->http->has_token = length > 0;
    if (length) {
        curl_easy_setopt(job->http->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(job->http->curl, CURLOPT_XOAUTH2_BEARER, job_format(job, "%.*s", length, token));
    }
    return true;
}

// A libcurl that travels in a wheel or an archive names a file that stayed behind. Then the system's is used.
static const char *default_certificates(void) {
    const char *built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
    const char *files[] = {
        built_in,
        "/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch, Alpine
        "/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
        "/etc/ssl/ca-bundle.pem",             // openSUSE
        "/etc/ssl/cert.pem",                  // macOS, the BSDs
    };
    for (size_t i = 0; built_in && i < COUNT_OF(files); i++)
        if (platform_path_kind(files[i], &(uint64_t){0}) == PATH_FILE)
            return files[i];
    return NULL;
}

static void set_certificates(hub_job *job, CURL *curl) {
    const char *bundle =
        first_variable(job, (const char *[]){"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", NULL});
    if (!bundle)
        bundle = default_certificates();
    if (bundle)
        curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    const char *certificates = job_variable(job, "SSL_CERT_DIR");
    if (certificates)
        curl_easy_setopt(curl, CURLOPT_CAPATH, certificates);
}

// NOLINTNEXTLINE(readability-function-size): it counts the type checks that curl_easy_setopt expands to
static bool open_client(hub_job *job) {
    http_client *client = arena_alloc(&job->strings, 1, sizeof *client);
    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return FAIL_MEMORY(job->error);
    job->http = client;
    CURL *curl = client->curl = curl_easy_init();
    if (!curl)
        return FAIL_MEMORY(job->error);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, job_format(job, "gunnel/%s", gnl_version()));
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, name_starts_with(job->endpoint, "https:") ? "https" : "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, MIN(job->stall_seconds, 30L));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, job->stall_seconds);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->fault);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, tick);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    set_certificates(job, curl);
    return set_token(job);
}

// By Retry-After, or by the used-up quotas of a RateLimit such as `"api";r=0;t=20`. Zero when unstated.
static long seconds_asked(hub_job *job) {
    curl_off_t after = 0;
    curl_easy_getinfo(job->http->curl, CURLINFO_RETRY_AFTER, &after);
    long seconds = (long)MIN(after, INT32_MAX);
    // The Hub sends its quota with every reply.
    const char *rest = response_status(job->http) == 429 ? response_header(job->http, "RateLimit") : "";
    for (long remaining = 0, reset = 0; *rest; rest += *rest != '\0') {
        rest += strspn(rest, " ");
        if (name_starts_with(rest, "r="))
            remaining = strtol(rest + 2, NULL, 10);
        if (name_starts_with(rest, "t="))
            reset = strtol(rest + 2, NULL, 10);
        rest += strcspn(rest, ";,");
        if (*rest != ';') {
            seconds = remaining ? seconds : MAX(seconds, reset);
            remaining = reset = 0;
        }
    }
    return seconds;
}

static const char *rate_limit_remedy(const hub_job *job) {
    return job->http->has_token ? "the limit is that of your token (HF_TOKEN)" : "set HF_TOKEN for a higher limit";
}

static void explain_status(hub_job *job, const char *url, long status) {
    const char *with_token = job->http->has_token ? "check that your token (HF_TOKEN) is valid and may read it"
                                                  : "set HF_TOKEN to a token that may read it";
    if (strcmp(response_header(job->http, "X-Error-Code"), "GatedRepo") == 0)
        error_set(job->error, GNL_ERROR_IO, "%s is gated; accept its terms at %s/%s, and %s", job->repo, job->endpoint,
                  job->repo, with_token);
    else if (status == 401 || status == 403 || status == 404)
        error_set(job->error, GNL_ERROR_IO,
                  "%s was not found or is not open to you (HTTP %ld from %s); check the name, and if it is private, %s",
                  job->repo, status, url, with_token);
    else if (status == 429)
        error_set(job->error, GNL_ERROR_IO, "%s limits the rate of requests (HTTP 429); try again %s; %s",
                  job->endpoint, seconds_asked(job) ? job_format(job, "in %ld s", seconds_asked(job)) : "later",
                  rate_limit_remedy(job));
    else
        error_set(job->error, GNL_ERROR_IO, "%s answered with HTTP %ld; try again later", url, status);
}

// Sets the error, and returns whether another attempt may do better.
static bool explain_failure(hub_job *job, const char *url, CURLcode code) {
    http_client *client = job->http;
    long status = response_status(client);
    client->answered = client->answered || status;
    // A redirect's status lingers when the next host fails.
    if (status >= 400 || (status != 200 && status != 206 && (code == CURLE_OK || code == CURLE_WRITE_ERROR))) {
        explain_status(job, url, status);
        client->unavailable = status == 408 || status == 429 || status >= 500;
        return client->unavailable && (status != 429 || seconds_asked(job) <= MAX_RATE_LIMIT_SECONDS);
    }
    const char *fault = *client->fault ? client->fault : curl_easy_strerror(code);
    bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    error_set(job->error, GNL_ERROR_IO, "cannot fetch %s (%s); %s", url, code ? fault : "it ended early",
              untrusted ? "set SSL_CERT_FILE to a file with your network's certificates"
                        : "check the network and try again, which resumes the download");
    client->unavailable = true;
    return !untrusted && code != CURLE_TOO_MANY_REDIRECTS && code != CURLE_UNSUPPORTED_PROTOCOL &&
           (client->answered || code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR);
}

static bool pause_before_retry(hub_job *job, const http_transfer *transfer, int failures) {
    bool limited = response_status(job->http) == 429;
    long asked = MIN(seconds_asked(job), limited ? MAX_RATE_LIMIT_SECONDS : MAX_PAUSE_SECONDS);
    long quarter_seconds = MAX(asked * 4, (1 << failures) - 1);
    if (limited)
        log_write(&job->options->log, GNL_LOG_INFO, "%s limits the rate of requests (HTTP 429); waiting %ld s; %s",
                  job->endpoint, CEIL_DIV(quarter_seconds, 4), rate_limit_remedy(job));
    else if (quarter_seconds >= 4)
        log_write(&job->options->log, GNL_LOG_INFO, "%s is not answering well; trying again in %d s", job->endpoint,
                  (int)((quarter_seconds + 2) / 4));
    for (; quarter_seconds > 0; quarter_seconds--) {
        if (!report(job, transfer))
            return false;
        platform_sleep(0.25);
    }
    return true;
}

bool http_get(hub_job *job, http_transfer *transfer) {
    if (!job->http && !open_client(job))
        return false;
    http_client *client = job->http;
    curl_easy_setopt(client->curl, CURLOPT_URL, transfer->url);
    uint64_t end = transfer->end ? transfer->end : transfer->limit;
    for (int failures = 0;;) {
        attempt current = {.job = job, .transfer = transfer, .start = transfer->file ? transfer->received : 0};
        const char *last = transfer->end ? job_format(job, "%" PRIu64, transfer->end - 1) : "";
        const char *range = current.start || *last ? job_format(job, "%" PRIu64 "-%s", current.start, last) : NULL;
        curl_easy_setopt(client->curl, CURLOPT_RANGE, range);
        curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &current);
        curl_easy_setopt(client->curl, CURLOPT_XFERINFODATA, &current);
        client->unavailable = false;
        CURLcode code = curl_easy_perform(client->curl);
        if (current.stopped)
            return false;
        if (transfer->file ? transfer->received == end : !code && response_status(client) == 200) {
            client->answered = true;
            return true;
        }
        failures = transfer->file && transfer->received > current.start ? 0 : failures + 1;
        if (!explain_failure(job, transfer->url, code) || failures == MAX_ATTEMPTS ||
            !pause_before_retry(job, transfer, failures))
            return false;
        if (!transfer->file) // a reply of the API may differ the next time, so it starts over
            transfer->received = 0;
    }
}

const char *http_next_page(hub_job *job) {
    // Only the query is taken, so that no link can lead the token to another host.
    const char *links = response_header(job->http, "Link");
    const char *end = strstr(links, ">; rel=\"next\"");
    const char *query = NULL;
    for (const char *at = end; at && at > links && *at != '<'; at--)
        if (*at == '?')
            query = at;
    return query ? job_format(job, "%.*s", (int)(end - query), query) : NULL;
}

bool http_unavailable(const hub_job *job) {
    return job->http && job->http->unavailable;
}

const char *http_escape_path(hub_job *job, const char *path) {
    const char *escaped = "";
    while (*path) {
        int length = (int)strcspn(path, "/");
        char *part = curl_easy_escape(NULL, path, length);
        job->out_of_memory = job->out_of_memory || !part;
        escaped = job_format(job, "%s%s%s", escaped, part ? part : "", path[length] ? "/" : "");
        curl_free(part);
        path += length + (path[length] == '/');
    }
    return escaped;
}

void http_close(hub_job *job) {
    if (!job->http)
        return;
    curl_easy_cleanup(job->http->curl);
    curl_global_cleanup();
}
