#include "formats/mmproj.h"

#include "base/numbers.h"
#include "formats/file_names.h"

// ---- The words of a name ----

// Moves past it. Empty at the end.
static span next_word(const char **name) {
    *name += strspn(*name, "-_. /");
    span word = {*name, strcspn(*name, "-_. /")};
    *name += word.length;
    return word;
}

static bool words_match(span a, span b) {
    size_t same = 0;
    while (same < a.length && same < b.length && (a.data[same] | ' ') == (b.data[same] | ' '))
        same++;
    return same == a.length && same == b.length;
}

static bool word_is(span word, const char *other) {
    return words_match(word, span_of(other));
}

// As F16, Q4 of Q4_K_M, and the UD before some of those.
static bool is_precision(span word) {
    static const char starts[][5] = {"f", "bf", "fp", "q", "iq", "tq", "mxfp"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        size_t length = strlen(starts[i]);
        if (word.length > length && name_starts_with(word.data, starts[i]) &&
            strspn(word.data + length, "0123456789") == word.length - length)
            return true;
    }
    return word_is(word, "ud");
}

// The next word that tells which model it is.
static span next_telling_word(const char **name) {
    for (;;) {
        span word = next_word(name);
        if (is_precision(word) && **name == '_' && (word.data[0] | ' ') != 'f')
            *name += strcspn(*name, "-. /");
        else if (!is_precision(word) && !word_is(word, "mmproj") && !word_is(word, "model") && !word_is(word, "gguf"))
            return word;
    }
}

static bool has_word(const char *name, span wanted) {
    for (span word; (word = next_word(&name)).length;)
        if (words_match(word, wanted))
            return true;
    return false;
}

// Whether they differ only from the precision on.
static bool same_model(const char *a, const char *b) {
    for (;;) {
        span left = next_word(&a), right = next_word(&b);
        bool left_ends = !left.length || is_precision(left), right_ends = !right.length || is_precision(right);
        if (left_ends || right_ends || !words_match(left, right))
            return left_ends && right_ends;
    }
}

// ---- Choosing ----

static span folder_of(const char *path) {
    return (span){path, (size_t)(name_without_folder(path) - path)};
}

// Large models have a folder for each quantization, and the mmproj above those.
static bool is_near(const char *model, const char *file) {
    span ours = folder_of(model), theirs = folder_of(file);
    if (ours.length <= theirs.length)
        return span_equal(ours, theirs);
    const char *rest = model + theirs.length, *end = ours.data + ours.length - 1;
    if (memcmp(ours.data, theirs.data, theirs.length) != 0 || strchr(rest, '/') != end)
        return false;
    for (span word; (word = next_word(&rest)).data < end;)
        if (is_precision(word))
            return true;
    return false;
}

static bool is_alone(const char *model, const json_t *files) {
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i));
        if (is_near(model, file) && name_is_gguf_model(file) && name_draft_rank(file) <= name_draft_rank(model) &&
            !same_model(name_without_folder(model), name_without_folder(file)))
            return false;
    }
    return true;
}

// Zero for no match. One that names the model comes first, and one that names none serves only a model that is alone.
static size_t score(const char *model, const char *name, bool alone) {
    static const char precisions[][5] = {"f32", "q8", "bf16", "f16"}; // the best last
    size_t words = 0, precision = 0;
    const char *rest = name;
    for (span word; (word = next_telling_word(&rest)).length; words++)
        if (!has_word(model, word))
            return 0;
    for (size_t i = 0; i < COUNT_OF(precisions); i++)
        precision = has_word(name, span_of(precisions[i])) ? i + 1 : precision;
    return words || alone ? 1 + precision + words * (COUNT_OF(precisions) + 1) : 0;
}

const char *mmproj_choose(const char *model, const json_t *files) {
    const char *best = NULL;
    size_t best_score = 0;
    bool alone = is_alone(model, files);
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i)), *name = name_without_folder(file);
        if (name[0] == '.' || !name_ends_with(name, ".gguf") || !has_word(name, span_of("mmproj")) ||
            !is_near(model, file))
            continue;
        size_t points = score(name_without_folder(model), name, alone);
        if (points > best_score || (best && points == best_score && strcmp(file, best) < 0)) {
            best = file;
            best_score = points;
        }
    }
    return best;
}
