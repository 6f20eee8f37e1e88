// The lines typed in earlier chats, kept in a file that only the user can read. Windows keeps none.
#pragma once

#include "base/text.h"

// Gives the latest lines to the line editor, and returns the file's path. That is empty if GUNNEL_HISTORY is "off".
text line_history_open(void);
// Does nothing with an empty path. If the file cannot be written, it says so and empties the path.
void line_history_add(text *path, span line);
