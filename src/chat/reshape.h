// Ways to rewrite a history that keep all its text, for a template that would refuse it or drop some.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

// From the gentlest to the harshest.
typedef enum reshaping {
    RESHAPE_NULL_CONTENT = 1 << 0,   // in place of absent content
    RESHAPE_EMPTY_CONTENT = 1 << 1,  // likewise
    RESHAPE_MORE_VARIABLES = 1 << 2, // it leaves the messages alone
    RESHAPE_DEVELOPER_AS_SYSTEM = 1 << 3,
    RESHAPE_SHORT_IDS = 1 << 4,
    RESHAPE_LABEL_CALLS = 1 << 5,    // each call has a type and a function, and each result its call's name
    RESHAPE_WRAP_ARGUMENTS = 1 << 6, // those that are no object, as when they were cut short
    RESHAPE_DROP_EMPTY_REPLIES = 1 << 7,
    RESHAPE_JOIN_SYSTEMS = 1 << 8,
    RESHAPE_JOIN_NEIGHBOURS = 1 << 9,
    RESHAPE_LATER_SYSTEMS_AS_USER = 1 << 10,
    RESHAPE_ONE_CALL_A_TURN = 1 << 11,
    RESHAPE_PREAMBLE_AS_REASONING = 1 << 12, // a preamble is the text that comes with calls
    RESHAPE_PREAMBLE_APART = 1 << 13,
    RESHAPE_STRAY_RESULTS_AS_USER = 1 << 14,
    RESHAPE_OPEN_WITH_USER = 1 << 15,
    RESHAPE_ALTERNATE_AROUND_CALLS = 1 << 16,
    RESHAPE_SYSTEM_AS_USER = 1 << 17,
    RESHAPE_RESULTS_AS_USER = 1 << 18,
    RESHAPE_CALLS_AS_TEXT = 1 << 19,
    RESHAPE_TRANSCRIPT = 1 << 20, // all in one message of the user

    // Forms that some templates need, and others refuse. Without any, text parts are joined into a string.
    RESHAPE_ARGUMENTS_AS_STRING = 1 << 21,
    RESHAPE_ALL_AS_PARTS = 1 << 22,
    RESHAPE_KEEP_PARTS = 1 << 23,
    RESHAPE_PARTS_AS_ONE = 1 << 24,

    RESHAPE_CONTINUED = 1 << 25, // no reshaping: it tells that the last message must stay the last
} reshaping;

// A new list, which shares the messages that stay as they are; NULL when memory ran out. `plan` is a set of reshapings,
// and `used` is equal for plans that change the same things. The messages are normalized.
json_t *reshape(json_t *messages, uint32_t plan, uint32_t *used);
