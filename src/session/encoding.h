// Gets the rows of a prompt's spans ready before the chunks that hold them: from the cache of views, or by a pass of
// the model's encoder, whose submits take turns with the steps. None of it exists until a prompt has a span.
#pragma once

#include "session/scheduling.h"

// Refuses spans that the model or the device does not take.
bool encoding_check(scheduler *s, const sequence_desc *desc, gnl_error *error);
// Takes a pass's results, if they have arrived.
void encoding_collect(scheduler *s);
// Starts on what the running prompts need next. A prompt whose views cannot be encoded fails alone.
void encoding_advance(scheduler *s);
// Whether there is something to submit, and one submit of that.
bool encoding_has_work(const scheduler *s);
bool encoding_submit(scheduler *s, gnl_error *error);
// Drops the views that were kept only for sequences that have gone.
void encoding_trim(scheduler *s);
void encoding_free(scheduler *s);

// Whether all spans that the sequence's next chunk could hold have their rows.
bool encoding_is_ready(const sequence *q);
// That chunk's length, where it would be `count` for text. A span that attends both ways is never cut.
uint32_t encoding_chunk_length(const sequence *q, uint32_t count);
// Sends the rows of an entry's spans, which starts at `first_row` of its step.
bool encoding_send_rows(const sequence *q, const step_entry *entry, uint32_t first_row, gnl_error *error);
