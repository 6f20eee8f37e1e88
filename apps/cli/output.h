// Results on stdout; notices and progress on stderr.
#pragma once

#include "base/text.h"

#include <jansson.h>

// Writes text that came from a model or its files. On a terminal, control characters are shown, not obeyed.
void output_text(span bytes);
// Prints and releases `value`. NULL means that memory ran out.
bool output_json(json_t *value, gnl_error *error);
// Fails when any write to stdout did. If its reader has left, the message is empty.
bool output_flush(gnl_error *error);

// One line on stderr.
void notice(const char *format, ...) PRINTF_LIKE(1, 2);
// The line for a failure. Where the library's remedy is an option here, it names the option.
void notice_error(const gnl_error *error);
// Like output_text, on stderr.
void notice_text(span bytes);
// Passes the library's messages to `notice`.
gnl_logger notice_logger(void);

// Zero is ready for use. It draws only on a terminal.
typedef struct progress_bar {
    double drawn_at;
    int width; // of what is on the screen
} progress_bar;

// The bar disappears when `done` reaches `total`.
void progress_draw(progress_bar *bar, const char *label, uint64_t done, uint64_t total, bool in_bytes);
void progress_erase(progress_bar *bar);
