// The command line. A command lists its options in a table that points at its own variables, which hold the defaults:
//
//     bool json = false;
//     const option table[] = {{"--json", NULL, OPTION_FLAG, &json, .help = "print JSON"}, {0}};
//     if (!options_parse(call, table, error))
//         return false;
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "gunnel.h"

enum { OPTION_LIST_MAX = 32 };

typedef struct string_list {
    const char *items[OPTION_LIST_MAX];
    size_t count;
} string_list;

typedef struct count_list {
    uint32_t items[OPTION_LIST_MAX];
    size_t count;
} count_list;

typedef enum option_kind {
    OPTION_FLAG,    // bool
    OPTION_STRING,  // const char *
    OPTION_STRINGS, // string_list; may be repeated
    OPTION_COUNT,   // uint32_t
    OPTION_COUNTS,  // count_list, separated by commas
    OPTION_SEED,    // uint64_t
    OPTION_REAL,    // float
} option_kind;

typedef struct option {
    const char *name;        // "--context"; NULL ends a table
    const char *placeholder; // "N"
    option_kind kind;
    void *value;
    const char *help;
    char letter;               // the short form, if any
    double least, most;        // bounds on numbers; `most` 0 is none
    bool *given;               // set when the option appears; may be NULL
    const struct option *more; // in the entry that ends a table: a table that continues it
} option;

typedef struct invocation invocation;

typedef struct command {
    const char *name;
    const char *usage; // what follows the name; a command takes a model when this starts with MODEL or [MODEL
    const char *summary;
    // Results go to stdout and all else to stderr. On false, main prints the error and picks the exit code.
    bool (*run)(invocation *call, gnl_error *error);
} command;

struct invocation {
    const command *command;
    char **arguments;    // those after the command's name, up to a NULL
    text *question;      // if the command sets it, the words after MODEL are joined there
    string_list *models; // if the command sets it, it takes several, and `model` is the first
    bool takes_file;     // if the command sets it, the word after MODEL is `file`
    const char *file;
    bool wants_pictures; // the command sets it, so that a download brings what lets the model see
    bool helped;         // --help was answered: exit 0
    bool misused;        // exit 2

    // Every command accepts these.
    const char *model;
    const char *device, *limits, *tuning, *quant, *lora, *kv_cache, *dump_folder;
    const char *mmproj; // as in gnl_model_desc
    uint32_t context;
};

// False when the command should go no further: after --help, or on wrong usage.
bool options_parse(invocation *call, const option *table, gnl_error *error);
// The value of --pooling.
bool options_parse_pooling(invocation *call, const char *name, gnl_pooling *pooling, gnl_error *error);

// For `return MISUSE(call, error, "give -p or -f, not both");`.
#define MISUSE(call, error, ...) ((call)->misused = true, FAIL(error, GNL_ERROR_ARGUMENT, __VA_ARGS__))

// Reads decimal digits and moves past them. False when there are none, or too many.
bool scan_unsigned(const char **cursor, uint64_t *value);
