#include "options.h"

#include "formats/file_names.h"
#include "hints.h"
#include "platform/platform.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

bool scan_unsigned(const char **cursor, uint64_t *value) {
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end = NULL;
    errno = 0;
    *value = strtoull(*cursor, &end, 10);
    *cursor = end;
    return errno == 0;
}

static double upper_bound(const option *entry) {
    if (entry->most > 0)
        return entry->most;
    return entry->kind == OPTION_REAL ? (double)FLT_MAX : INT32_MAX;
}

static bool scan_count(const option *entry, const char **cursor, uint32_t *count) {
    uint64_t value = 0;
    if (!scan_unsigned(cursor, &value) || (double)value < entry->least || (double)value > upper_bound(entry))
        return false;
    *count = (uint32_t)value;
    return true;
}

static bool parse_counts(const option *entry, const char *value, count_list *list) {
    for (list->count = 0; list->count < OPTION_LIST_MAX; value++) {
        if (!scan_count(entry, &value, &list->items[list->count++]))
            return false;
        if (*value != ',')
            return *value == '\0';
    }
    return false;
}

static bool parse_real(const option *entry, const char *value, float *real) {
    char *end = NULL;
    double number = strtod(value, &end);
    bool decimal = *value != '\0' && value[strspn(value, "0123456789.eE+-")] == '\0';
    if (!decimal || *end != '\0' || number < entry->least || number > upper_bound(entry))
        return false;
    *real = (float)number;
    return true;
}

static bool store(invocation *call, const option *entry, const char *value, gnl_error *error) {
    const char *cursor = value;
    string_list *strings = entry->value;
    switch (entry->kind) {
    case OPTION_FLAG:
        *(bool *)entry->value = true;
        return !value || MISUSE(call, error, "%s takes no value", entry->name);
    case OPTION_STRING:
        *(const char **)entry->value = value;
        return true;
    case OPTION_STRINGS:
        if (strings->count == OPTION_LIST_MAX)
            return MISUSE(call, error, "%s may be given at most %d times", entry->name, OPTION_LIST_MAX);
        strings->items[strings->count++] = value;
        return true;
    case OPTION_COUNT:
        return (scan_count(entry, &cursor, entry->value) && *cursor == '\0') ||
               MISUSE(call, error, "%s takes a whole number from %.0f to %.0f, not '%s'", entry->name, entry->least,
                      upper_bound(entry), value);
    case OPTION_COUNTS:
        return parse_counts(entry, value, entry->value) ||
               MISUSE(call, error, "%s takes up to %d whole numbers from %.0f to %.0f, separated by commas, not '%s'",
                      entry->name, OPTION_LIST_MAX, entry->least, upper_bound(entry), value);
    case OPTION_SEED:
        return (scan_unsigned(&cursor, entry->value) && *cursor == '\0') ||
               MISUSE(call, error, "%s takes a whole number below 2^64, not '%s'", entry->name, value);
    case OPTION_REAL:
        return parse_real(entry, value, entry->value) ||
               MISUSE(call, error, "%s takes a number from %g to %g, such as 0.5, not '%s'", entry->name, entry->least,
                      upper_bound(entry), value);
    }
    return false;
}

static const option *find(const option *table, span name) {
    const option *entry = table;
    for (; entry->name; entry++)
        if (span_is(name, entry->name) || (entry->letter && name.length == 2 && name.data[1] == entry->letter))
            return entry;
    return entry->more ? find(entry->more, name) : NULL;
}

static void print_options(const option *table) {
    const option *entry = table;
    for (; entry->name; entry++) {
        int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");
        width += printf("%s %s", entry->name, entry->placeholder ? entry->placeholder : "");
        printf("%*s %s\n", width < 30 ? 30 - width : 0, "", entry->help);
    }
    if (entry->more)
        print_options(entry->more);
}

static bool print_help(invocation *call, const option *table, const option *common) {
    printf("Usage: gunnel %s %s\n\n%s.\n", call->command->name, call->command->usage, call->command->summary);
    if (table->name || table->more)
        printf("\nOptions:\n");
    print_options(table);
    printf("\nOptions of every command:\n");
    print_options(common);
    call->helped = true;
    return false;
}

static void offer_names(const option *table, nearest_search *search) {
    for (; table && (table->name || table->more); table = table->name ? table + 1 : table->more)
        if (table->name)
            nearest_offer(search, table->name);
}

static bool is_among(span name, const char *const *names) {
    while (*names && !span_is(name, *names))
        names++;
    return *names;
}

// Other programs have options such as -hf and -ngl, which would read here as a letter and its value.
static const char *const repository_options[] = {"-hf", "-hfr", "-hff", "--hf", "--hf-repo", "--hf-file", NULL};
static const char *const model_options[] = {"-m", "-model", "--model", NULL};
static const char *const offload_options[] = {"-ngl", "--gpu-layers", "--n-gpu-layers", NULL};

// Fails if the word is another program's option, or one that is a slip away from ours. A `known` letter with its
// value must be just such an option.
static bool check_spelling(invocation *call, const char *word, bool known, const option *const tables[2],
                           gnl_error *error) {
    const char *name = call->command->name;
    nearest_search search = {.typed = {word, strcspn(word, "=")}};
    const char *value = word[search.typed.length] ? word + search.typed.length + 1 : *call->arguments;
    if (is_among(search.typed, repository_options))
        return MISUSE(call, error, "%s has no option '%s'; write 'gunnel %s hf:%s'", name, word, name,
                      value && strchr(value, '/') ? value : "owner/repo[:quant or file]");
    if (is_among(search.typed, model_options))
        return MISUSE(call, error, "%s has no option '%s'; write 'gunnel %s %s'", name, word, name,
                      value ? value : "MODEL");
    if (is_among(search.typed, offload_options))
        return MISUSE(call, error, "%s has no option '%s'; leave it out, as the whole model runs on the GPU", name,
                      word);
    const char *translated = hint_translate(search.typed);
    search.typed = translated ? span_of(translated) : search.typed;
    offer_names(tables[0], &search);
    offer_names(tables[1], &search);
    bool exact = search.nearest && search.distance == 0;
    if (exact || (search.nearest && !known && !translated))
        return MISUSE(call, error, "%s has no option '%s'; did you mean %s?", name, word, search.nearest);
    return known || MISUSE(call, error, "%s has no option '%s'", name, word);
}

// Takes "--name value", "--name=value", "-n value" or "-nvalue" from the arguments.
static bool take_option(invocation *call, const option *table, const option *common, gnl_error *error) {
    const char *word = *call->arguments++;
    bool is_long = word[1] == '-';
    span name = {word, is_long ? strcspn(word, "=") : 2};
    const option *entry = find(table, name);
    if (!entry)
        entry = find(common, name);
    bool joined = !is_long && word[name.length];
    bool known = entry && !(joined && entry->kind == OPTION_FLAG);
    if (((!known || joined) && !check_spelling(call, word, known, (const option *[]){table, common}, error)) || !entry)
        return false;

    const char *value = word[name.length] ? word + name.length + (is_long ? 1 : 0) : NULL;
    if (!value && entry->kind != OPTION_FLAG) {
        if (!*call->arguments)
            return MISUSE(call, error, "%s needs a value: %s %s", word, word, entry->placeholder);
        value = *call->arguments++;
    }
    if (entry->given)
        *entry->given = true;
    return store(call, entry, value, error);
}

static bool take_model(invocation *call, gnl_error *error) {
    const char *word = *call->arguments++;
    call->model = call->model ? call->model : word;
    if (call->models && call->models->count == OPTION_LIST_MAX)
        return MISUSE(call, error, "%s takes at most %d models by name", call->command->name, OPTION_LIST_MAX);
    if (call->models)
        call->models->items[call->models->count++] = word;
    return true;
}

static bool take_word(invocation *call, const option *table, gnl_error *error) {
    const char *word = *call->arguments++;
    if (call->takes_file && !call->file) {
        call->file = word;
        return true;
    }
    if (call->takes_file)
        return MISUSE(call, error, "unexpected argument '%s'; give one FILE, in quotes if its name has spaces", word);
    if (!call->question)
        return MISUSE(call, error, "unexpected argument '%s'; %s", word,
                      find(table, span_of("--prompt")) ? "text goes in quotes, as in -p \"Hello there\""
                                                       : "text follows its option, in quotes");
    // A pattern that the shell expanded, or the question before the model.
    if (name_ends_with(word, ".gguf") && platform_path_kind(word, NULL) == PATH_FILE)
        return MISUSE(call, error, "unexpected model '%s'; name one model, and then the question", word);
    text_printf(call->question, "%s%s", call->question->length ? " " : "", word);
    return !call->question->failed || FAIL_MEMORY(error);
}

bool options_parse(invocation *call, const option *table, gnl_error *error) {
    bool help = false;
    const option common[] = {
        {"--device", "SPEC", OPTION_STRING, (void *)&call->device,
         .help = "which GPU (or GUNNEL_DEVICE); see 'gunnel devices'"},
        {"--limit", "NAME=VALUE,...", OPTION_STRING, (void *)&call->limits,
         .help = "lower the GPU's features and limits, by their WebGPU names; also kernels=gpu"},
        {"--tuning", "KNOB=N,...", OPTION_STRING, (void *)&call->tuning,
         .help = "set kernel shapes, or 'off' (or GUNNEL_TUNING); see 'gunnel tune'"},
        {"--context", "N", OPTION_COUNT, &call->context, "tokens of prompt plus reply", 'c', .least = 1},
        {"--lora", "PATH", OPTION_STRING, (void *)&call->lora,
         .help = "apply an adapter: a PEFT folder or a GGUF file"},
        {"--quant", "TYPE", OPTION_STRING, (void *)&call->quant, .help = "quantize while loading: q8_0 or q4_0"},
        {"--kv-cache", "TYPE", OPTION_STRING, (void *)&call->kv_cache, .help = "keep keys and values as f16 or q8_0"},
        {"--mmproj", "FILE", OPTION_STRING, (void *)&call->mmproj,
         .help = "a GGUF model's picture encoder, or 'off' (default: the one beside it)"},
        {"--dump-wgsl", "DIR", OPTION_STRING, (void *)&call->dump_folder, .help = "write each shader into DIR"},
        {"--help", NULL, OPTION_FLAG, &help, "show this help", .letter = 'h'},
        {0},
    };
    bool wants_model = strncmp(call->command->usage, "MODEL", strlen("MODEL")) == 0;
    bool takes_model = wants_model || strncmp(call->command->usage, "[MODEL", strlen("[MODEL")) == 0;
    bool options_ended = false;
    while (*call->arguments && !help) {
        const char *word = *call->arguments;
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
            call->arguments++;
        } else if (!options_ended && word[0] == '-' && word[1] != '\0') {
            if (!take_option(call, table, common, error))
                return false;
        } else if (takes_model && (!call->model || call->models)) {
            if (!take_model(call, error))
                return false;
        } else if (!take_word(call, table, error)) {
            return false;
        }
    }
    if (help)
        return print_help(call, table, common);
    if (call->mmproj && strcmp(call->mmproj, "off") == 0)
        call->mmproj = "";
    if (wants_model && !call->model)
        return MISUSE(call, error, "%s needs a MODEL: a GGUF file, a Hugging Face folder or hf:owner/repo",
                      call->command->name);
    return true;
}

bool options_parse_pooling(invocation *call, const char *name, gnl_pooling *pooling, gnl_error *error) {
    static const char *const names[] = {
        [GNL_POOLING_MEAN] = "mean", [GNL_POOLING_FIRST] = "first", [GNL_POOLING_LAST] = "last"};
    for (*pooling = GNL_POOLING_MEAN; *pooling <= GNL_POOLING_LAST; ++*pooling)
        if (strcmp(name, names[*pooling]) == 0)
            return true;
    return MISUSE(call, error, "--pooling takes mean, first or last, not '%.40s'", name);
}
