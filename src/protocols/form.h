// Reads multipart/form-data. The boundary is taken from the body's first line, so no header is needed.
#pragma once

#include "base/text.h"

typedef struct form_reader {
    span boundary; // with its two leading dashes
    span rest;
    bool complete; // the closing boundary was reached
} form_reader;

// It points into the body.
typedef struct form_field {
    span name, value;
} form_field;

form_reader form_begin(span body);
// False after the last field, and where the body is malformed or cut short.
bool form_next(form_reader *reader, form_field *field);
// The value of the last field of that name. `data` is NULL when there is none.
span form_find(span body, const char *name);
