// Keeps the keys of a rule's extra members from repeating, and a reply from beginning one that could only repeat.
#pragma once

#include "grammar/states.h"

// Takes a byte of the key that the thread `f` is in. False if no new key goes on so.
bool key_advance(states *s, frame *f, uint8_t byte);
// Whether the thread's key, if it ended here, would be new.
bool key_is_new(states *s, const frame *f);
// Whether the thread's key can grow into a new one.
bool key_can_grow(states *s, const frame *f);
// Whether the rule of an extra member has a key that is not among `seen`, the list of a members' frame.
bool key_is_left(states *s, grammar_rule extra, uint32_t seen);
// What follows the thread's key, with that key added to its members' list.
frame key_leave(states *s, const frame *f);
