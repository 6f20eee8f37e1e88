#include "hints.h"

#include "base/numbers.h"

#include <ctype.h>
#include <stdio.h>

enum { LONGEST_WORD = 40, LEAST_PREFIX = 3 };

static span without_marks(span word) {
    while (word.length && (word.data[0] == '-' || word.data[0] == '/'))
        word = (span){word.data + 1, word.length - 1};
    return word;
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)(a == '_' ? '-' : a)) == b;
}

// Levenshtein's, where swapping neighbours is one edit too.
static size_t edit_distance(span typed, span word) {
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= typed.length; i++)
        for (size_t j = 0; j <= word.length; j++) {
            size_t best = i + j;
            if (i && j)
                best = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                           edits[i - 1][j - 1] + !same_letter(typed.data[i - 1], word.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(typed.data[i - 1], word.data[j - 2]) &&
                same_letter(typed.data[i - 2], word.data[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    return edits[typed.length][word.length];
}

void nearest_offer(nearest_search *search, const char *word) {
    span typed = without_marks(search->typed), right = without_marks(span_of(word));
    if (typed.length > LONGEST_WORD || right.length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(typed, right), shorter = MIN(typed.length, right.length);
    bool begins =
        shorter >= LEAST_PREFIX && edit_distance((span){typed.data, shorter}, (span){right.data, shorter}) == 0;
    if ((begins || distance <= MIN(shorter / 3, 2)) && (!search->nearest || distance < search->distance)) {
        search->nearest = word;
        search->distance = distance;
    }
}

// Those of llama.cpp, Ollama, vLLM and transformers. Each of their words stands between spaces.
static const struct {
    const char *ours, *theirs;
} translations[] = {
    {"run", " generate complete cli ask "},
    {"pull", " download get fetch update "},
    {"list", " ls models --cache-list "},
    {"rm", " remove delete del "},
    {"info", " show inspect describe "},
    {"eval", " perplexity "},
    {"serve", " start "},
    {"devices", " gpus --list-devices "},
    {"--version", " version -v -V "},
    {"--context", " -ctx --ctx --ctx-size --n-ctx --num-ctx --max-model-len "},
    {"--max-tokens", " --predict --n-predict --num-predict --max-new-tokens "},
    {"--system", " -sys "},
    {"--seed", " -s "},
    {"--repeat-penalty", " --repetition-penalty "},
    {"--stop", " --reverse-prompt "},
    {"--raw", " -no-cnv --no-conversation "},
    {"--think", " --reasoning --enable-thinking "},
    {"--kv-cache", " -ctk -ctv --cache-type-k --cache-type-v "},
    {"--parallel", " -np --max-num-seqs "},
    {"--device", " -dev -mg --main-gpu --gpu "},
    {"/clear", " /reset /new /restart "},
};

const char *hint_translate(span word) {
    char spaced[LONGEST_WORD + 3];
    snprintf(spaced, sizeof spaced, " %.*s ", (int)MIN(word.length, LONGEST_WORD), word.data);
    for (size_t i = 0; i < COUNT_OF(translations); i++)
        if (strstr(translations[i].theirs, spaced))
            return translations[i].ours;
    return NULL;
}
