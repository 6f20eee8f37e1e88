#include "hub/choice.h"

#include "base/numbers.h"
#include "formats/file_names.h"

enum { LISTED_BYTES = 750 };

// The best balance of size and quality first, among the types that gunnel runs. Under 4 bits is the user's call.
static const char *const default_quants[] = {"Q4_K_M",  "Q4_K_S", "Q4_K",    "Q4_0",   "IQ4_XS", "IQ4_NL",
                                             "Q4_1",    "MXFP4",  "Q4_K_XL", "Q5_K_M", "Q5_K_S", "Q5_K",
                                             "Q5_0",    "Q5_1",   "Q5_K_XL", "Q8_0",   "Q6_K",   "Q6_K_XL",
                                             "Q8_K_XL", "F16",    "FP16",    "BF16",   "F32",    "FP32"};

typedef enum match { NO_MATCH, MATCH_INSIDE, MATCH_END, MATCH_FILE, MATCH_PATH, MATCH_EXACT } match;

static bool has(const revision *version, const char *name) {
    return json_object_get(version->files, name);
}

// The name without its shard numbers and extension.
static span stem_of(const char *name) {
    shard_name shard;
    return (span){name, shard_name_parse(name, ".gguf", &shard) ? shard.stem_length : strlen(name) - strlen(".gguf")};
}

static bool is_later_shard(const char *name) {
    shard_name shard;
    return shard_name_parse(name, ".gguf", &shard) && shard.number > 1;
}

// Underscores are part of quantizations' names, so Q4_K matches neither Q4_K_M nor IQ4_K.
static match match_quant(span stem, const char *quant) {
    size_t length = strlen(quant);
    match best = NO_MATCH;
    for (size_t at = 0; at + length <= stem.length; at++) {
        if ((at && !strchr("-._/ ", stem.data[at - 1])) || !name_starts_with(stem.data + at, quant))
            continue;
        // Repositories offer "UD-" mixes beside the plain types of the same name.
        bool variant = at >= 3 && name_starts_with(stem.data + at - 3, "UD-");
        if (at + length == stem.length)
            return variant ? MATCH_INSIDE : MATCH_END;
        if (strchr("-./ ", stem.data[at + length]))
            best = MATCH_INSIDE;
    }
    return best;
}

static draft_rank rank_of_models(const revision *version) {
    draft_rank lowest = NAMES_DRAFT;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(version->files, name, entry) {
        lowest = name_is_gguf_model(name) ? MIN(lowest, name_draft_rank(name)) : lowest;
    }
    return lowest;
}

// An empty selector matches every model. Files above the `models` rank match only a selector that spells a draft too.
static match match_name(const char *name, const char *selector, draft_rank models) {
    if (!name_ends_with(name, ".gguf"))
        return NO_MATCH;
    if (strcmp(name, selector) == 0)
        return MATCH_EXACT;
    if (name_matches(name, selector))
        return MATCH_PATH;
    if (name_matches(name_without_folder(name), selector))
        return MATCH_FILE;
    if (!name_is_gguf_model(name) || is_later_shard(name))
        return NO_MATCH;
    if (name_draft_rank(name) > models && name_draft_rank(selector) == NAMES_NO_DRAFT)
        return NO_MATCH;
    return *selector ? match_quant(stem_of(name), selector) : MATCH_INSIDE;
}

// NULL when nothing matches. `*rival` is set when another model matches as well.
static const char *best_match(const revision *version, const char *selector, const char **rival) {
    const char *best = NULL;
    match best_rank = NO_MATCH;
    *rival = NULL;
    draft_rank models = rank_of_models(version);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(version->files, name, entry) {
        match rank = match_name(name, selector, models);
        if (rank > best_rank) {
            best = name;
            best_rank = rank;
            *rival = NULL;
        } else if (best && rank == best_rank) {
            if (!span_equal(stem_of(name), stem_of(best)))
                *rival = name;
            else if (strlen(name) < strlen(best)) // one model, offered both whole and in shards
                best = name;
        }
    }
    return best;
}

// Names the models briefly, by what follows the start that they share.
static const char *list_models(hub_job *job, const revision *version, const char *selector) {
    const char *first = NULL;
    size_t shared = 0;
    draft_rank models = rank_of_models(version);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(version->files, name, entry) {
        if (!match_name(name, "", models))
            continue;
        span stem = stem_of(name_without_folder(name));
        first = first ? first : stem.data;
        size_t same = 0;
        for (size_t i = 0; i < stem.length && stem.data[i] == first[i] && (first == stem.data || i < shared); i++)
            if (strchr("-.", first[i]))
                same = i + 1;
        shared = same;
    }
    const char *list = "";
    json_object_foreach(version->files, name, entry) {
        if (!match_name(name, selector, models))
            continue;
        if (strlen(list) > LISTED_BYTES)
            return job_format(job, "%s, ...", list);
        span stem = stem_of(name_without_folder(name));
        span shown = *selector ? span_of(name) : (span){stem.data + shared, stem.length - shared};
        list = job_format(job, "%s%s%.*s", list, *list ? ", " : "", (int)shown.length, shown.data);
    }
    return list;
}

static bool has_safetensors(const revision *version) {
    return has(version, "config.json") &&
           (has(version, "model.safetensors") || has(version, "model.safetensors.index.json"));
}

static bool explain_no_match(hub_job *job, const revision *version) {
    const char *models = list_models(job, version, "");
    if (*models && *job->selector)
        return FAIL(job->error, GNL_ERROR_ARGUMENT, "%s has no '%.100s'; it has %s", job->repo, job->selector, models);
    if (*models)
        return FAIL(job->error, GNL_ERROR_ARGUMENT, "%s has no usual quantization; add a colon and one of %s",
                    job->repo, models);
    if (has_safetensors(version))
        return FAIL(job->error, GNL_ERROR_ARGUMENT,
                    "%s has no GGUF files, only safetensors; leave out ':%.100s' (--quant quantizes while loading)",
                    job->repo, job->selector);
    return FAIL(job->error, GNL_ERROR_UNSUPPORTED,
                "%s has neither GGUF files nor a config.json with model.safetensors; use a GGUF or safetensors "
                "version of the model",
                job->repo);
}

bool choose_model(hub_job *job, const revision *version, const char **gguf) {
    const char *selector = job->selector;
    const char *rival = NULL;
    *gguf = best_match(version, selector, &rival);
    bool wants_folder = !*selector || name_matches(selector, "model.safetensors");
    bool tokenizer_will_do = job->options->tokenizer_only && !*gguf && has(version, "tokenizer.json");
    if (wants_folder && (has_safetensors(version) || tokenizer_will_do) && (has(version, "tokenizer.json") || !*gguf)) {
        *gguf = NULL;
        return has(version, "tokenizer.json") ||
               FAIL(job->error, GNL_ERROR_UNSUPPORTED, "%s has no tokenizer.json; use a GGUF version of the model",
                    job->repo);
    }
    if (!*selector && rival) {
        *gguf = NULL;
        for (size_t i = 0; i < COUNT_OF(default_quants) && !*gguf; i++) {
            selector = default_quants[i];
            *gguf = best_match(version, selector, &rival);
        }
    }
    if (!*gguf)
        return explain_no_match(job, version);
    if (rival)
        return FAIL(job->error, GNL_ERROR_ARGUMENT, "%s has several '%.100s' models; after the colon, name one of %s",
                    job->repo, selector, list_models(job, version, selector));
    *gguf = shard_of(job, *gguf, 1);
    return true;
}

const char *shard_of(hub_job *job, const char *gguf, uint32_t number) {
    shard_name shard;
    if (!shard_name_parse(gguf, ".gguf", &shard))
        return number == 1 ? gguf : NULL;
    if (number > shard.count)
        return NULL;
    return job_format(job, "%.*s-%05u%s", (int)shard.stem_length, gguf, (unsigned)number,
                      gguf + shard.stem_length + strlen("-00001"));
}
