#include "chat/tools/learn.h"

#include "base/numbers.h"
#include "chat/reasoning.h"
#include "tokenizer/tokenizer.h"

#define SPELLED(number) #number
#define DIGITS_OF(number) SPELLED(number)

// The first failure sticks, and strings are then empty, so that the steps need no checks between them.
typedef struct learner {
    call_form *form;
    const template_probe *probe;
    bool failed;
} learner;

// ---- Strings ----

static bool expect(learner *l, bool holds) {
    l->failed |= !holds;
    return !l->failed;
}

static const char *part(learner *l, const char *from, const char *to) {
    const char *made = expect(l, from <= to) ? arena_string(&l->form->memory, from, (size_t)(to - from)) : NULL;
    return expect(l, made != NULL) ? made : "";
}

// Frees the text.
static const char *keep(learner *l, text *built) {
    const char *made = expect(l, !built->failed) ? part(l, text_string(built), text_string(built) + built->length) : "";
    text_free(built);
    return made;
}

static const char *end_of(const char *string) {
    return string + strlen(string);
}

// The end of `in` if the word is not there.
static const char *find(learner *l, const char *in, const char *word) {
    const char *found = strstr(in, word);
    return expect(l, found != NULL) && found ? found : end_of(in);
}

static const char *past(learner *l, const char *in, const char *word) {
    const char *found = find(l, in, word);
    return *found ? found + strlen(word) : found;
}

static const char *back_over_space(const char *start, const char *at) {
    while (at > start && is_space(at[-1]))
        at--;
    return at;
}

static bool ends_with(const char *string, const char *ending) {
    return strlen(string) >= strlen(ending) && strcmp(end_of(string) - strlen(ending), ending) == 0;
}

static const char *without_ending(learner *l, const char *string, const char *ending) {
    return expect(l, ends_with(string, ending)) ? part(l, string, end_of(string) - strlen(ending)) : "";
}

// White space aside.
static bool says(const char *literal, const char *words) {
    return literal_match(literal, span_of(words), span_of("")) == (ptrdiff_t)strlen(words);
}

static const char *with_key_hole(learner *l, const char *literal, const char *key) {
    text made = {0};
    for (const char *found; (found = strstr(literal, key)); literal = found + strlen(key))
        text_printf(&made, "%.*s" KEY_HOLE, (int)(found - literal), literal);
    text_add(&made, literal);
    return keep(l, &made);
}

static const char *with_optional(learner *l, const char *literal, const char *from, const char *to) {
    text made = {0};
    text_printf(&made, "%.*s" MAYBE("%.*s") "%s", (int)(from - literal), literal, (int)(to - from), from, to);
    return keep(l, &made);
}

// ---- Turns ----

static const char *sample(learner *l, sample_turn turn) {
    const char *made = l->failed ? NULL : probe_turn(l->probe, turn, &l->form->memory, &l->form->short_ids);
    return expect(l, made != NULL) && made ? made : "";
}

static const char *spelling_of(learner *l, const char *marker) {
    return expect(l, *marker == BYTE_MARKER) ? part(l, marker + 1, marker + atom_length(marker) - 1) : "";
}

// Up to the first token that ends a reply.
static const char *within_reply(learner *l, const char *literal) {
    const gnl_tokenizer *tokenizer = l->probe->tokenizer;
    const char *at = literal;
    for (; *at; at++)
        if (*at == BYTE_MARKER && tokenizer_ends_reply(tokenizer, tokenizer_find(tokenizer, spelling_of(l, at))))
            break;
    return part(l, literal, at);
}

// Passes what the prompt or a plain answer also has, and empty reasoning.
static const char *start_of_calls(const char *turn, const char *open, const char *answered) {
    const char *start = turn + MAX(literal_common_start(turn, open), literal_common_start(turn, answered));
    const char *name = strchr(turn, BYTE_NAME);
    for (const char *at = start; name && at < name; at++) {
        size_t length = reasoning_end_length(at);
        start = length ? at + length + (at[length] == BYTE_MARKER_END) : start;
    }
    return skip_space(start);
}

// ---- Arguments as an object ----

// The analyzer finds words within the empty string that stands in after a failure.
// NOLINTBEGIN(clang-analyzer-security.ArrayBound)

// The bracket before a key or an item, with only white space and a quote between them. NULL if there is none.
static const char *bracket_before(const char *start, const char *word, char bracket) {
    const char *at = word - (word > start && (word[-1] == '"' || word[-1] == '\''));
    if (at > start && at[-1] == BYTE_MARKER_END)
        while (at > start && *at != BYTE_MARKER)
            at--;
    at = back_over_space(start, at);
    return at > start && at[-1] == bracket ? at - 1 : NULL;
}

// The start of the object that holds just the arguments, or NULL. Sets the notation.
static const char *find_object(learner *l, const char *call) {
    const char *key = find(l, call, STRING_KEY), *object = bracket_before(call, key, '{');
    if (!object || *skip_space(past(l, key, DIGITS_OF(LAST_NUMBER))) != '}')
        return NULL;
    const char *colon = past(l, key, STRING_KEY), *number = past(l, key, NUMBER_KEY);
    number = part(l, number, find(l, number, DIGITS_OF(SAMPLE_NUMBER)));
    if (says(number, "\":") || says(number, "':")) {
        l->form->notation.python = *number == '\'';
        return object;
    }
    if (!says(number, ":") || *colon != ':' || *skip_space(colon + 1) != BYTE_MARKER)
        return NULL;
    l->form->notation.quote = spelling_of(l, skip_space(colon + 1));
    return object;
}

// What follows the arguments of the first call in a turn, or its name if that comes last.
static const char *tail_of(learner *l, const char *call) {
    const char *after = past(l, call, DIGITS_OF(LAST_NUMBER));
    if (l->form->kind == FORM_OBJECT)
        return past(l, after, l->form->arguments_first ? NAME_HOLE : "}");
    after += l->form->kind == FORM_LITERALS && *after == '"' && find(l, call, DIGITS_OF(LAST_NUMBER))[-1] == '"';
    after = with_key_hole(l, after, LAST_KEY);
    size_t length = strlen(l->form->after_other);
    return expect(l, strncmp(after, l->form->after_other, length) == 0) ? after + length : "";
}

// NOLINTEND(clang-analyzer-security.ArrayBound)

static void learn_object(learner *l, const char *call, const char *object) {
    call_form *form = l->form;
    const char *name = find(l, call, NAME_HOLE);
    form->kind = FORM_OBJECT;
    form->arguments_first = object < name;
    form->opening = part(l, call, MIN(name, object));
    form->middle = form->arguments_first ? part(l, past(l, past(l, call, DIGITS_OF(LAST_NUMBER)), "}"), name)
                                         : part(l, name + 1, object);
}

// ---- Arguments apart ----

// Of what follows every value, the part that closes it: a tag, or signs up to white space.
static size_t closer_length(const char *common) {
    const char *at = skip_space(common);
    if (*at && atom_is_markup(at))
        return (size_t)(at - common) + atom_length(at);
    while (*at && !is_space(*at))
        at += atom_length(at);
    return (size_t)(at - common);
}

// The text between the parts of the sample's arguments.
typedef struct gaps {
    const char *before_string, *after_string, *before_number, *after_number, *before_list, *after_last;
    bool escapes, python_list;
} gaps;

static gaps find_gaps(learner *l, const char *call) {
    const char *string = find(l, call, STRING_START), *number = find(l, string, DIGITS_OF(SAMPLE_NUMBER));
    const char *item = find(l, number, SAMPLE_ITEM), *list = bracket_before(number, item, '[');
    gaps found = {.python_list = list && item[-1] == '\'',
                  .escapes = strstr(string, STRING_START STRING_INSIDE STRING_END) != string};
    found.before_string = part(l, past(l, call, STRING_KEY), string);
    found.after_string =
        with_key_hole(l, part(l, past(l, string, STRING_END), find(l, string, NUMBER_KEY)), STRING_KEY);
    found.before_number = part(l, past(l, string, NUMBER_KEY), number);
    found.after_number =
        with_key_hole(l, part(l, past(l, number, DIGITS_OF(SAMPLE_NUMBER)), find(l, number, LIST_KEY)), NUMBER_KEY);
    found.before_list = expect(l, list != NULL) ? part(l, past(l, number, LIST_KEY), list) : "";
    found.after_last = with_key_hole(l, past(l, item, DIGITS_OF(LAST_NUMBER)), LAST_KEY);
    if (list && item[-1] == BYTE_MARKER_END)
        l->form->notation.quote = spelling_of(l, skip_space(list + 1));
    expect(l, !strstr(found.before_string, STRING_KEY));
    return found;
}

static void learn_bare(learner *l, const gaps *g, size_t closer) {
    call_form *form = l->form;
    size_t common = literal_common_start(g->before_string, g->before_number);
    form->kind = FORM_BARE;
    form->notation.python = g->python_list;
    form->key_end = part(l, g->before_string, g->before_string + common);
    form->before_string = g->before_string + common;
    form->before_other = g->before_number + common;
    form->after_other = part(l, g->after_number, g->after_number + closer);
    form->next_key = g->after_number + closer;
    form->after_string = without_ending(l, g->after_string, form->next_key);
    expect(l, !g->escapes && *form->after_string && strcmp(g->before_number, g->before_list) == 0 &&
                  (*form->before_string || (!*form->before_other && *form->after_other)));
}

static void learn_apart(learner *l, const char *call) {
    call_form *form = l->form;
    form->opening = part(l, call, find(l, call, NAME_HOLE));
    form->middle = part(l, past(l, call, NAME_HOLE), find(l, call, STRING_KEY));
    const gaps g = find_gaps(l, call);
    size_t common = literal_common_start(g.after_number, g.after_last);
    size_t closer = closer_length(part(l, g.after_number, g.after_number + common));
    const char quote[] = {*g.after_string, 0};
    bool quoted = (*quote == '"' || *quote == '\'') && ends_with(g.before_string, quote);
    bool alike = strcmp(g.before_string, g.before_number) == 0;
    // Templates for calls in Python's syntax quote all values or none, and their models write Python all the same.
    bool in_python = says(form->middle, "(") && *g.before_string == '=' && !strchr(g.before_string, BYTE_MARKER);
    if (in_python || (quoted && !alike)) {
        form->kind = FORM_LITERALS;
        form->notation = (value_notation){.python = true};
        form->key_end = quoted ? without_ending(l, g.before_string, quote) : g.before_string;
        form->next_key = g.after_string[quoted] ? g.after_string + quoted : ", ";
        form->before_other = form->after_other = "";
    } else {
        learn_bare(l, &g, closer);
    }
    expect(l, *form->key_end);
}

// ---- Around the calls ----

// From the first of two calls to where the second one's name or arguments begin. NULL if the reply cannot go on to
// that. `last_tail` gets what follows the second call.
static const char *between_calls(learner *l, const char **last_tail) {
    learner trial = *l;
    const char *both = sample(&trial, SAMPLE_TWO_CALLS), *tail = within_reply(&trial, tail_of(&trial, both));
    const char *next = find(&trial, tail, l->form->arguments_first ? STRING_KEY : SAMPLE_OTHER_TOOL);
    next = l->form->arguments_first ? bracket_before(tail, next, '{') : next;
    const char *between = expect(&trial, next != NULL) ? part(&trial, tail, next) : NULL;
    if (trial.failed || !next)
        return NULL;
    *last_tail = tail_of(&trial, next);
    return between;
}

// `ending` is what follows a plain answer too. The model may write it, up to its first marker.
static void learn_closing(learner *l, const char *call, const char *ending) {
    call_form *form = l->form;
    const char *tail = within_reply(l, tail_of(l, call)), *last_tail = "", *between = between_calls(l, &last_tail);
    size_t needed = strlen(tail) - literal_common_end(tail, ending);
    // DeepSeek-R1's template closes the list only after a second call, and its models after any.
    if (form->kind == FORM_OBJECT && strncmp(last_tail, tail, strlen(tail)) == 0)
        tail = last_tail;
    const char *shared = tail + needed;
    const char *rest = back_over_space(tail, between ? tail + literal_common_start(tail, between) : shared);
    form->call_end = part(l, tail, rest);
    form->separator = between ? between + (rest - tail) : NULL;
    shared = MAX(back_over_space(tail, shared), rest);
    const char *marker = strchr(shared, BYTE_MARKER);
    const char *closing =
        part(l, rest, marker ? marker + atom_length(marker) : back_over_space(shared, end_of(shared)));
    form->closing = *skip_space(shared) && !l->failed
                        ? with_optional(l, closing, closing + (shared - rest), end_of(closing))
                        : closing;
    if (form->kind != FORM_OBJECT) {
        const char *empty = past(l, sample(l, SAMPLE_NO_ARGUMENTS), NAME_HOLE);
        form->no_arguments = without_ending(l, within_reply(l, empty), rest);
        expect(l, *skip_space(form->no_arguments));
    }
    // Something must show where a call ends, and only that part can repeat its name.
    expect(l, *form->call_end || (form->kind == FORM_OBJECT && !form->arguments_first));
    expect(l, !strchr(form->closing, BYTE_NAME) && !(form->separator && strchr(form->separator, BYTE_NAME)));
}

// The server gives a call its id, and so a model often leaves it out where it stands apart.
static void make_id_optional(learner *l) {
    call_form *form = l->form;
    const char *id = strstr(form->call_end, "\"" ID_HOLE "\"");
    if (id && *skip_space(form->call_end) == ',')
        form->call_end = with_optional(l, form->call_end, form->call_end, id + 3);
    id = *form->middle == BYTE_MARKER ? form->middle + atom_length(form->middle) : "";
    if (*id == BYTE_ID && id[1] == BYTE_MARKER)
        form->middle = with_optional(l, form->middle, form->middle, id + 1);
}

static void learn_start(learner *l, const char *ending) {
    call_form *form = l->form;
    const char *opening = form->opening, *at = opening + literal_common_start(opening, skip_space(ending));
    while (*at && !atom_is_markup(at))
        at += atom_length(at);
    if (*at || (*opening == '<' && strlen(opening) > 3 && !is_space(end_of(opening)[-1])))
        form->certain = part(l, opening, at + atom_length(at));
    // JSON or a list in the midst of an answer is no call.
    form->at_start = !*opening || *opening == BYTE_ID || says(opening, "[") ||
                     (!form->certain && (*opening == '{' || (*opening == '[' && *skip_space(opening + 1) == '{')));
    if (*opening == BYTE_MARKER)
        form->marker = spelling_of(l, opening);
    else if (!form->at_start)
        form->lead = part(l, opening, opening + MIN(atom_length(opening), strcspn(opening, MARKER("") ID_HOLE)));
    // Llama 3 often writes a token first, and copies the type from its list of tools. Its templates show neither.
    const gnl_tokenizer *tokenizer = l->probe->tokenizer;
    if (says(opening, "{\"name\":\"") && tokenizer_is_marker(tokenizer, tokenizer_find(tokenizer, "<|python_tag|>"))) {
        form->opening = MAYBE(MARKER("<|python_tag|>")) "{" MAYBE("\"type\": \"function\", ") "\"name\": \"";
        form->certain = MARKER("<|python_tag|>");
        form->marker = "<|python_tag|>";
    }
}

bool form_learn(call_form *form, const template_probe *probe) {
    *form = (call_form){0};
    learner l = {.form = form, .probe = probe};
    const char *turn = sample(&l, SAMPLE_CALL);
    find(&l, turn, STRING_KEY);
    const char *open = sample(&l, SAMPLE_OPEN), *answered = sample(&l, SAMPLE_TEXT);
    const char *ending = within_reply(&l, past(&l, answered, SAMPLE_ANSWER));
    const char *call = start_of_calls(turn, open, answered), *object = find_object(&l, call);
    if (object)
        learn_object(&l, call, object);
    else
        learn_apart(&l, call);
    learn_closing(&l, call, ending);
    make_id_optional(&l);
    learn_start(&l, ending);
    // Each call would begin with a token that ends the reply.
    if (!expect(&l, strcmp(within_reply(&l, form->opening), form->opening) == 0)) {
        arena_free(&form->memory);
        *form = (call_form){0};
    }
    return !l.failed;
}
