// Text that the user supplies. All of it must be UTF-8; a byte order mark is dropped.
#pragma once

#include "base/text.h"
#include "options.h"
#include "system.h"

// The file's text as it is. A `path` of NULL or "-" is standard input. The caller frees `content`, also on failure.
bool input_read(const char *path, text *content, gnl_error *error);
// The Jinja source in the file: all of it, or the "chat_template" string of a JSON object.
bool input_template(const char *path, text *source, gnl_error *error);
// The text of -p, else that of the file of -f, else standard input unless that is a terminal.
bool input_choose(invocation *call, const char *typed, const char *path, text *content, gnl_error *error);
// Appends a line of standard input, without its ending. Only a terminal shows `prompt`.
bool input_line(const char *prompt, text *line, line_outcome *outcome, gnl_error *error);
// `origin` names the text in the error.
bool input_check(span content, const char *origin, gnl_error *error);

// Undoes what editors add: turns CRLF into LF, and drops one final newline.
void input_tidy(text *content);
