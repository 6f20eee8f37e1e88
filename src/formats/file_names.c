#include "formats/file_names.h"

#include "base/numbers.h"

enum { SHARD_DIGITS = 5, SHARD_SUFFIX_LENGTH = sizeof "-00001-of-00002" - 1 };

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool name_starts_with(const char *name, const char *prefix) {
    for (; *prefix; name++, prefix++)
        if (lower(*name) != lower(*prefix))
            return false;
    return true;
}

bool name_ends_with(const char *name, const char *suffix) {
    size_t length = strlen(name);
    return length >= strlen(suffix) && name_starts_with(name + length - strlen(suffix), suffix);
}

bool name_matches(const char *name, const char *other) {
    return name_starts_with(name, other) && !name[strlen(other)];
}

const char *name_without_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool name_stays_inside(const char *path) {
    // Windows drops trailing dots and spaces, so each part needs some other character.
    bool part_is_named = false;
    for (; *path; path++) {
        if ((uint8_t)*path < ' ' || *path == '\\' || *path == ':' || (*path == '/' && !part_is_named))
            return false;
        part_is_named = *path != '/' && (part_is_named || (*path != '.' && *path != ' '));
    }
    return part_is_named;
}

// Zero unless all are digits.
static uint32_t shard_number(const char *digits) {
    uint32_t number = 0;
    for (int i = 0; i < SHARD_DIGITS; i++) {
        if (digits[i] < '0' || digits[i] > '9')
            return 0;
        number = number * 10 + (uint32_t)(digits[i] - '0');
    }
    return number;
}

bool shard_name_parse(const char *name, const char *extension, shard_name *shard) {
    size_t tail = SHARD_SUFFIX_LENGTH + strlen(extension);
    if (strlen(name) < tail || !name_ends_with(name, extension))
        return false;
    const char *suffix = name + strlen(name) - tail;
    *shard = (shard_name){.stem_length = (size_t)(suffix - name),
                          .number = shard_number(suffix + 1),
                          .count = shard_number(suffix + SHARD_SUFFIX_LENGTH - SHARD_DIGITS)};
    return suffix[0] == '-' && name_starts_with(suffix + 1 + SHARD_DIGITS, "-of-") && shard->number && shard->count;
}

void shard_name_renumber(char *name, const shard_name *shard, uint32_t number) {
    for (size_t place = SHARD_DIGITS; place > 0; place--, number /= 10)
        name[shard->stem_length + place] = (char)('0' + number % 10);
}

bool name_is_gguf_model(const char *path) {
    const char *name = name_without_folder(path);
    for (const char *at = name; *at; at++)
        if (name_starts_with(at, "mmproj"))
            return false;
    return name[0] != '.' && name_ends_with(name, ".gguf") && !name_ends_with(name, "imatrix.gguf") &&
           !name_starts_with(name, "imatrix");
}

static bool is_draft_word(const char *word, size_t length) {
    static const char *const words[] = {"mtp",    "nextn",  "eagle", "eagle2",  "eagle3",   "dflash",
                                        "dspark", "medusa", "draft", "drafter", "assistant"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && name_starts_with(word, words[i]))
            return true;
    return false;
}

draft_rank name_draft_rank(const char *path) {
    draft_rank rank = NAMES_NO_DRAFT;
    for (const char *word = path; *word; word += *word != '\0') {
        size_t length = strcspn(word, "-_. /");
        if (is_draft_word(word, length))
            rank = MAX(rank, word == path || word[-1] == '/' ? NAMES_DRAFT : MENTIONS_DRAFT);
        word += length;
    }
    return rank;
}

bool name_is_same_model(const char *name, const char *other) {
    shard_name a;
    shard_name b;
    if (!shard_name_parse(name, ".gguf", &a) || !shard_name_parse(other, ".gguf", &b))
        return strcmp(name, other) == 0;
    return a.count == b.count && span_equal((span){name, a.stem_length}, (span){other, b.stem_length});
}
