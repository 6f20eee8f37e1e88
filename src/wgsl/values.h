// The named constants that a shader template is expanded with, and integer expressions over them.
#pragma once

#include "base/text.h"

enum { WGSL_MAX_VALUES = 192 };

typedef struct wgsl_value {
    span name;
    int64_t number;
    const char *string; // borrowed; NULL for a number
    span macro;         // the body, if it is one
} wgsl_value;

// Zero is empty. A later value hides an earlier one of the same name, so restoring `count` ends a scope.
typedef struct wgsl_values {
    wgsl_value items[WGSL_MAX_VALUES];
    size_t count;
    bool overflowed;
} wgsl_values;

void wgsl_push(wgsl_values *values, wgsl_value value);
void wgsl_set(wgsl_values *values, const char *name, int64_t number);
void wgsl_set_string(wgsl_values *values, const char *name, const char *string);
const wgsl_value *wgsl_find(const wgsl_values *values, span name);

// Takes the identifier at the start of `rest`, after any spaces. Empty when there is none.
span wgsl_take_name(span *rest);

// C's operators `! * / % + - << < <= > >= == != && ||`, and min(a, b), max(a, b), ceil_div(a, b) and log2(a).
// False when the expression is malformed, names an unknown value or divides by zero.
bool wgsl_evaluate(const wgsl_values *values, span expression, int64_t *result);
