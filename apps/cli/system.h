// Everything the program asks of the operating system, beyond native/platform.h and hub/platform.h.
#pragma once

#include "base/text.h"

#include <stdio.h>

// Prepares the standard streams, and returns main's arguments as UTF-8.
char **system_start(char **arguments);
bool system_is_terminal(FILE *stream);

// While caught, Ctrl-C sets a flag and does not end the program. Either call clears the flag.
void system_catch_interrupt(bool caught);
bool system_interrupted(void);

// Reads a line from the terminal, with editing and history, and appends it without its newline. Ctrl-C gives an
// empty line. False at the end of input.
bool system_edit_line(const char *prompt, text *line);
