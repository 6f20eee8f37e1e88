// Everything the program asks of the operating system, beyond platform/platform.h and hub/platform.h.
#pragma once

#include "base/text.h"

#include <stdio.h>

// Prepares the standard streams, and returns main's arguments as UTF-8.
char **system_start(char **arguments);
bool system_is_terminal(FILE *stream);
// Standard input is open for reading, and is no terminal.
bool system_input_is_piped(void);

// While caught, Ctrl-C sets a flag and does not end the program. Either call clears the flag.
void system_catch_interrupt(bool caught);
bool system_interrupted(void);

typedef enum line_outcome { LINE_READ, LINE_ABANDONED, LINE_NONE_LEFT } line_outcome;

// Reads a line from the terminal, with editing and history, and appends it without its newline.
line_outcome system_edit_line(const char *prompt, text *line);
// Adds a line to that history. Not on Windows.
void system_remember_line(const char *line);
// Whether the terminal holds input that has not been read yet.
bool system_input_waiting(void);
