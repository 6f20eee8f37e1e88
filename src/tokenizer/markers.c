#include "tokenizer/markers.h"

#include "tokenizer/characters.h"

bool spelling_has_signs(span spelling) {
    bool sign = false;
    size_t characters = 0;
    int32_t code = 0;
    for (size_t at = 0, size = 0; (size = character_at(spelling, at, &code)) > 0; at += size, characters++)
        sign = sign || character_is_sign(code);
    return sign && characters > 1;
}

static span without_space(span spelling) {
    int32_t code = 0;
    for (size_t size; (size = character_at(spelling, 0, &code)) && (character_is_space(code) || code == 0x2581);)
        spelling = (span){spelling.data + size, spelling.length - size};
    for (size_t size; (size = character_before(spelling, spelling.length, &code)) && character_is_space(code);)
        spelling.length -= size;
    return spelling;
}

// Elements that models also use for structure, such as <summary>, <search> and <audio>, are left out. <bbox> is
// Gemma's.
static bool is_html_element(span name) {
    static const char names[] =
        "a abbr article aside b bbox blockquote body br button caption center cite code col colgroup dd del details "
        "div dl dt em figcaption figure font footer form h1 h2 h3 h4 h5 h6 head header hr html i iframe img ins kbd "
        "label li link main mark meta nav ol option p pre q s script section select small span strong style sub sup "
        "svg table tbody td textarea tfoot th thead title tr u ul ";
    for (const char *at = names; *at; at += strcspn(at, " ") + 1)
        if (span_equal((span){at, strcspn(at, " ")}, name))
            return true;
    return false;
}

// A name in brackets, as in <think>, [INST] and <|"|>, but not an HTML tag or an operator such as <=>.
static bool is_tag(span spelling) {
    if (spelling.length < 3)
        return false;
    char first = spelling.data[0], last = spelling.data[spelling.length - 1];
    if (!(first == '<' && last == '>') && !(first == '[' && last == ']'))
        return false;
    span name = {spelling.data + 1, spelling.length - 2};
    if (name.data[0] == '/')
        name = (span){name.data + 1, name.length - 1};
    while (name.length && (name.data[name.length - 1] == '/' || name.data[name.length - 1] == ' '))
        name.length--;
    bool named = false;
    int32_t code = 0;
    for (size_t at = 0, size = 0; (size = character_at(name, at, &code)) > 0; at += size)
        named = named || code == '|' || character_is_word(code);
    return named && !(first == '<' && is_html_element(name));
}

static bool is_in_template(span source, span spelling) {
    return source.data && strstr(source.data, spelling.data);
}

bool token_is_marker(const gnl_tokenizer *tokenizer, int32_t id) {
    const token_entry *token = &tokenizer->words.tokens[id];
    if (token->ends_reply)
        return true;
    if (!spelling_has_signs(token->spelling))
        return false;
    for (token_role role = 0; role < ROLE_COUNT; role++)
        if (tokenizer->roles[role] == id)
            return true;
    return token->kind == TOKEN_CONTROL || is_tag(without_space(token->spelling)) ||
           is_in_template(tokenizer->chat_template, token->spelling) ||
           is_in_template(tokenizer->tool_template, token->spelling);
}
