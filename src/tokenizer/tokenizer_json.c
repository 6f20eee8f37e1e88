#include "tokenizer/tokenizer_json.h"

#include "base/base64.h"
#include "base/numbers.h"
#include "tokenizer/characters.h"
#include "tokenizer/pre_tokenizers.h"

enum { MAX_NESTING = 8 };

typedef struct json_reader {
    gnl_tokenizer *tokenizer;
    bool frame_stated;
    gnl_error *error;
} json_reader;

// One of the file's sections that may be a Sequence of parts.
typedef struct section {
    const char *key, *list_key;
    bool (*read)(json_reader *reader, const char *type, const json_t *part);
} section;

static bool read_parts(json_reader *reader, const section *kind, const json_t *part, int depth) {
    if (!part || json_is_null(part))
        return true;
    const char *type = json_string_value(json_object_get(part, "type"));
    if (!type || depth > MAX_NESTING)
        return FAIL_MALFORMED(reader->error, kind->key);
    if (strcmp(type, "Sequence") != 0)
        return kind->read(reader, type, part);
    const json_t *list = json_object_get(part, kind->list_key);
    bool ok = json_is_array(list) || FAIL_MALFORMED(reader->error, kind->key);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = read_parts(reader, kind, json_array_get(list, i), depth + 1);
    return ok;
}

static bool keep_string(json_reader *reader, const json_t *value, span *kept) {
    if (!json_is_string(value) || json_string_length(value) > MAX_STEP_STRING)
        return FAIL_MALFORMED(reader->error, "or overlong replacement string");
    return tokenizer_keep(reader->tokenizer, json_span(value), kept, reader->error);
}

static bool add(json_reader *reader, step added) {
    gnl_tokenizer *tokenizer = reader->tokenizer;
    bool writes_mark = span_is(added.to, SPACE_MARK);
    tokenizer->words.byte_alphabet |= added.kind == STEP_BYTE_ALPHABET;
    tokenizer->words.space_mark |= added.kind == STEP_REPLACE && writes_mark;
    tokenizer->space_prefix |= added.kind == STEP_PREFIX && (writes_mark || span_is(added.to, " "));
    return steps_add(&tokenizer->steps, added, reader->error);
}

static bool add_split(json_reader *reader, const char *pattern, split_rule rule) {
    return steps_add_split(&reader->tokenizer->steps, (step){.rule = rule}, span_of(pattern), false, reader->error);
}

static bool read_charsmap(json_reader *reader, span digits) {
    if (!digits.length) // it has no rules
        return true;
    text decoded = {0};
    span kept = {0};
    step mapping = {.kind = STEP_CHARSMAP, .map.by_graphemes = true};
    bool ok = (base64_decode(digits, &decoded) || FAIL_MALFORMED(reader->error, "precompiled_charsmap")) &&
              (!decoded.failed || FAIL_MEMORY(reader->error)) &&
              tokenizer_keep(reader->tokenizer, (span){text_string(&decoded), decoded.length}, &kept, reader->error);
    text_free(&decoded);
    return ok && charsmap_open(&mapping.map, kept, reader->error) && add(reader, mapping);
}

static bool read_replace(json_reader *reader, const json_t *part) {
    const json_t *pattern = json_object_get(part, "pattern"), *from = json_object_get(pattern, "String");
    span regex = json_span(json_object_get(pattern, "Regex"));
    step replace = {.kind = STEP_REPLACE};
    if (!keep_string(reader, json_object_get(part, "content"), &replace.to))
        return false;
    if (regex.data)
        return steps_add_replace(&reader->tokenizer->steps, regex, replace.to, reader->error);
    return (json_string_length(from) || FAIL_MALFORMED(reader->error, "Replace pattern")) &&
           keep_string(reader, from, &replace.from) && add(reader, replace);
}

static bool read_normalizer(json_reader *reader, const char *type, const json_t *part) {
    static const char *const forms[] = {"NFD", "NFC", "NFKD", "NFKC"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(type, forms[i]) == 0)
            return add(reader, (step){.kind = STEP_UNICODE_FORM, .compose = i % 2 == 1, .compatible = i >= 2});
    if (strcmp(type, "BertNormalizer") == 0) {
        bool lowercase = json_flag(part, "lowercase", true);
        character_rules rules = {json_flag(part, "clean_text", true), json_flag(part, "handle_chinese_chars", true),
                                 json_flag(part, "strip_accents", lowercase), lowercase};
        return steps_add_bert_normalizer(&reader->tokenizer->steps, rules, reader->error);
    }
    if (strcmp(type, "Prepend") == 0) {
        step prefix = {.kind = STEP_PREFIX};
        return keep_string(reader, json_object_get(part, "prepend"), &prefix.to) && add(reader, prefix);
    }
    if (strcmp(type, "Precompiled") == 0)
        return read_charsmap(reader, json_span(json_object_get(part, "precompiled_charsmap")));
    if (strcmp(type, "Lowercase") == 0)
        return add(reader, (step){.kind = STEP_CHARACTERS, .characters.lowercase = true});
    if (strcmp(type, "Strip") == 0)
        return add(reader, (step){.kind = STEP_STRIP,
                                  .left = json_flag(part, "strip_left", true),
                                  .right = json_flag(part, "strip_right", true)});
    if (strcmp(type, "Replace") == 0)
        return read_replace(reader, part);
    return FAIL_UNSUPPORTED(reader->error, "normalizer", type);
}

static bool read_rule(json_reader *reader, const json_t *part, split_rule *rule) {
    static const char *const names[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"};
    const char *name = json_string_value(json_object_get(part, "behavior"));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *rule = (split_rule)i;
        if (!name || strcmp(name, names[i]) == 0)
            return true;
    }
    return FAIL_UNSUPPORTED(reader->error, "split behavior", name);
}

static bool read_split(json_reader *reader, const json_t *part) {
    const json_t *pattern = json_object_get(part, "pattern");
    span literal = json_span(json_object_get(pattern, "String"));
    span source = literal.data ? literal : json_span(json_object_get(pattern, "Regex"));
    if (!source.data)
        return FAIL_MALFORMED(reader->error, "Split pattern");
    step split = {.invert = json_flag(part, "invert", false)};
    return read_rule(reader, part, &split.rule) &&
           steps_add_split(&reader->tokenizer->steps, split, source, literal.data != NULL, reader->error);
}

static bool read_byte_level(json_reader *reader, const json_t *part) {
    step prefix = {.kind = STEP_PREFIX, .to = span_of(" "), .unless_present = true};
    return (!json_flag(part, "add_prefix_space", true) || add(reader, prefix)) &&
           (!json_flag(part, "use_regex", true) || add_split(reader, GPT2_PATTERN, SPLIT_ISOLATED)) &&
           add(reader, (step){.kind = STEP_BYTE_ALPHABET});
}

static bool read_metaspace(json_reader *reader, const json_t *part) {
    span replacement = json_span(json_object_get(part, "replacement"));
    if (!span_is(replacement, SPACE_MARK))
        return FAIL_UNSUPPORTED(reader->error, "Metaspace replacement", replacement.data ? replacement.data : "");
    span scheme = json_span(json_object_get(part, "prepend_scheme"));
    bool never = span_is(scheme, "never") || !json_flag(part, "add_prefix_space", true);
    step prefix = {
        .kind = STEP_PREFIX, .to = span_of(SPACE_MARK), .unless_present = true, .first_only = span_is(scheme, "first")};
    return add(reader, (step){.kind = STEP_REPLACE, .from = span_of(" "), .to = span_of(SPACE_MARK)}) &&
           (never || add(reader, prefix)) &&
           (!json_flag(part, "split", true) || add_split(reader, SPACE_MARK, SPLIT_WITH_NEXT));
}

static bool read_pre_tokenizer(json_reader *reader, const char *type, const json_t *part) {
    split_rule rule = SPLIT_ISOLATED;
    if (strcmp(type, "Split") == 0)
        return read_split(reader, part);
    if (strcmp(type, "ByteLevel") == 0)
        return read_byte_level(reader, part);
    if (strcmp(type, "Metaspace") == 0)
        return read_metaspace(reader, part);
    if (strcmp(type, "BertPreTokenizer") == 0)
        return steps_add_bert_splits(&reader->tokenizer->steps, reader->error);
    if (strcmp(type, "WhitespaceSplit") == 0)
        return add_split(reader, "\\s+", SPLIT_REMOVED);
    if (strcmp(type, "Digits") == 0)
        return add_split(reader, json_flag(part, "individual_digits", false) ? "\\p{N}" : "\\p{N}+", SPLIT_ISOLATED);
    if (strcmp(type, "Punctuation") == 0)
        return read_rule(reader, part, &rule) && add_split(reader, PUNCTUATION_PATTERN, rule);
    return FAIL_UNSUPPORTED(reader->error, "pre-tokenizer", type);
}

bool tokenizer_json_steps(gnl_tokenizer *tokenizer, const json_t *root, gnl_error *error) {
    static const section normalizer = {"normalizer", "normalizers", read_normalizer};
    static const section splitter = {"pre_tokenizer", "pretokenizers", read_pre_tokenizer};
    json_reader reader = {.tokenizer = tokenizer, .error = error};
    if (!read_parts(&reader, &normalizer, json_object_get(root, normalizer.key), 0))
        return false;
    tokenizer->steps.normalizer_count = tokenizer->steps.count;
    return read_parts(&reader, &splitter, json_object_get(root, splitter.key), 0);
}

static bool add_to_frame(json_reader *reader, token_frame *frame, const json_t *id) {
    json_int_t value = json_integer_value(id);
    if (!json_is_integer(id) || value < 0 || value >= reader->tokenizer->words.count ||
        frame->count == COUNT_OF(frame->ids))
        return FAIL_MALFORMED(reader->error, "post_processor");
    frame->ids[frame->count++] = (int32_t)value;
    return true;
}

static bool add_item(json_reader *reader, const json_t *part, const json_t *item, token_frame *frame) {
    const char *name = json_string_value(json_object_get(json_object_get(item, "SpecialToken"), "id"));
    const json_t *ids = json_object_get(json_object_get(json_object_get(part, "special_tokens"), name), "ids");
    for (size_t i = 0; i < MAX(json_array_size(ids), 1); i++)
        if (!add_to_frame(reader, frame, json_array_get(ids, i)))
            return false;
    return true;
}

// Around a pair stand the same tokens as around one text.
static bool read_pair_template(json_reader *reader, const json_t *part) {
    const json_t *items = json_object_get(part, "pair");
    for (size_t i = 0, texts = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i), *sequence = json_object_get(item, "Sequence");
        texts += sequence != NULL;
        reader->tokenizer->second_type |= json_integer_value(json_object_get(sequence, "type_id")) == 1;
        if (!sequence && texts == 1 && !add_item(reader, part, item, &reader->tokenizer->between))
            return false;
    }
    return true;
}

static bool read_frame_template(json_reader *reader, const json_t *part) {
    const json_t *items = json_object_get(part, "single");
    token_frame *frame = &reader->tokenizer->before;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (json_object_get(item, "Sequence"))
            frame = &reader->tokenizer->after;
        else if (!add_item(reader, part, item, frame))
            return false;
    }
    return read_pair_template(reader, part);
}

// BERT parts two texts with one separator, and RoBERTa with two.
static bool read_separators(json_reader *reader, const json_t *part, bool bert) {
    gnl_tokenizer *tokenizer = reader->tokenizer;
    const json_t *separator = json_array_get(json_object_get(part, "sep"), 1);
    tokenizer->second_type = bert;
    return add_to_frame(reader, &tokenizer->before, json_array_get(json_object_get(part, "cls"), 1)) &&
           add_to_frame(reader, &tokenizer->after, separator) && add_to_frame(reader, &tokenizer->between, separator) &&
           (bert || add_to_frame(reader, &tokenizer->between, separator));
}

static bool read_post_processor(json_reader *reader, const char *type, const json_t *part) {
    if (strcmp(type, "ByteLevel") == 0) // it only moves offsets
        return true;
    reader->frame_stated = true;
    if (strcmp(type, "TemplateProcessing") == 0)
        return read_frame_template(reader, part);
    if (strcmp(type, "RobertaProcessing") == 0 || strcmp(type, "BertProcessing") == 0)
        return read_separators(reader, part, type[0] == 'B');
    return FAIL_UNSUPPORTED(reader->error, "post-processor", type);
}

bool tokenizer_json_frame(gnl_tokenizer *tokenizer, const json_t *root, bool *stated, gnl_error *error) {
    static const section post_processor = {"post_processor", "processors", read_post_processor};
    json_reader reader = {.tokenizer = tokenizer, .error = error};
    bool ok = read_parts(&reader, &post_processor, json_object_get(root, post_processor.key), 0);
    *stated = reader.frame_stated;
    return ok;
}
