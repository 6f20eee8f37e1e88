#include "speech/languages.h"

#include "base/numbers.h"
#include "formats/file_names.h"
#include "gunnel/speech.h"

#include <stdio.h>

// clang-format off
static const language languages[] = {
    {"af", "afrikaans"}, {"am", "amharic"}, {"ar", "arabic"}, {"as", "assamese"}, {"az", "azerbaijani"},
    {"ba", "bashkir"}, {"be", "belarusian"}, {"bg", "bulgarian"}, {"bn", "bengali"}, {"bo", "tibetan"},
    {"br", "breton"}, {"bs", "bosnian"}, {"ca", "catalan"}, {"cs", "czech"}, {"cy", "welsh"},
    {"da", "danish"}, {"de", "german"}, {"el", "greek"}, {"en", "english"}, {"es", "spanish"},
    {"et", "estonian"}, {"eu", "basque"}, {"fa", "persian"}, {"fi", "finnish"}, {"fo", "faroese"},
    {"fr", "french"}, {"gl", "galician"}, {"gu", "gujarati"}, {"ha", "hausa"}, {"haw", "hawaiian"},
    {"he", "hebrew"}, {"hi", "hindi"}, {"hr", "croatian"}, {"ht", "haitian creole"}, {"hu", "hungarian"},
    {"hy", "armenian"}, {"id", "indonesian"}, {"is", "icelandic"}, {"it", "italian"}, {"ja", "japanese"},
    {"jw", "javanese"}, {"ka", "georgian"}, {"kk", "kazakh"}, {"km", "khmer"}, {"kn", "kannada"},
    {"ko", "korean"}, {"la", "latin"}, {"lb", "luxembourgish"}, {"ln", "lingala"}, {"lo", "lao"},
    {"lt", "lithuanian"}, {"lv", "latvian"}, {"mg", "malagasy"}, {"mi", "maori"}, {"mk", "macedonian"},
    {"ml", "malayalam"}, {"mn", "mongolian"}, {"mr", "marathi"}, {"ms", "malay"}, {"mt", "maltese"},
    {"my", "myanmar"}, {"ne", "nepali"}, {"nl", "dutch"}, {"nn", "nynorsk"}, {"no", "norwegian"},
    {"oc", "occitan"}, {"pa", "punjabi"}, {"pl", "polish"}, {"ps", "pashto"}, {"pt", "portuguese"},
    {"ro", "romanian"}, {"ru", "russian"}, {"sa", "sanskrit"}, {"sd", "sindhi"}, {"si", "sinhala"},
    {"sk", "slovak"}, {"sl", "slovenian"}, {"sn", "shona"}, {"so", "somali"}, {"sq", "albanian"},
    {"sr", "serbian"}, {"su", "sundanese"}, {"sv", "swedish"}, {"sw", "swahili"}, {"ta", "tamil"},
    {"te", "telugu"}, {"tg", "tajik"}, {"th", "thai"}, {"tk", "turkmen"}, {"tl", "tagalog"},
    {"tr", "turkish"}, {"tt", "tatar"}, {"uk", "ukrainian"}, {"ur", "urdu"}, {"uz", "uzbek"},
    {"vi", "vietnamese"}, {"yi", "yiddish"}, {"yo", "yoruba"}, {"yue", "cantonese"}, {"zh", "chinese"},
};

// Other names and codes in common use.
static const language synonyms[] = {
    {"es", "castilian"}, {"he", "iw"}, {"ht", "haitian"}, {"jw", "jv"}, {"my", "burmese"}, {"nl", "flemish"},
    {"no", "nb"}, {"tl", "fil"}, {"tl", "filipino"}, {"zh", "mandarin"},
};
// clang-format on

const language *language_find(span asked) {
    // A fine-tuned model's settings may spell its token.
    bool is_token = asked.length > 4 && asked.data[0] == '<' && asked.data[1] == '|';
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)MIN(asked.length, sizeof word) - (is_token ? 4 : 0),
             asked.data + (is_token ? 2 : 0));
    word[strcspn(word, "-_")] = '\0';
    const char *wanted = word;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        wanted = name_matches(word, synonyms[i].name) ? synonyms[i].code : wanted;
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (name_matches(wanted, languages[i].code) || name_matches(wanted, languages[i].name))
            return &languages[i];
    return NULL;
}

const char *gnl_language_code(const char *name) {
    const language *found = name ? language_find(span_of(name)) : NULL;
    return found ? found->code : NULL;
}
