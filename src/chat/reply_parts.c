#include "chat/reply_parts.h"

bool reply_parts_begin(reply_parts *parts, const gnl_tokenizer *tokenizer, const gnl_request *request,
                       gnl_error *error) {
    int32_t previous = request->prompt[request->prompt_length - 1];
    reply_parts fresh = {.answer = reply_text_create(tokenizer, previous, request->stop, request->stop_count, error)};
    fresh.reasoning = fresh.answer ? reply_text_create(tokenizer, previous, NULL, 0, error) : NULL;
    if (!fresh.reasoning) {
        reply_parts_free(&fresh);
        return false;
    }
    if (!request->raw_text)
        fresh.reader = reasoning_begin(tokenizer, request->prompt, request->prompt_length);
    reply_parts_free(parts);
    *parts = fresh;
    return true;
}

void reply_parts_free(reply_parts *parts) {
    reply_text_free(parts->reasoning);
    reply_text_free(parts->answer);
    *parts = (reply_parts){0};
}

bool reply_parts_add(reply_parts *parts, gnl_piece *piece, gnl_error *error) {
    int32_t token = piece->finish == GNL_FINISH_STOP ? -1 : piece->token;
    reply_part part = reasoning_read(&parts->reader, token);
    bool last = piece->finish != GNL_FINISH_NONE, stopped = false;
    span reasoning, answer;
    if (!reply_text_add(parts->reasoning, part == PART_REASONING ? token : -1, last || part != PART_REASONING,
                        &reasoning, &stopped, error) ||
        !reply_text_add(parts->answer, part == PART_ANSWER ? token : -1, last, &answer, &stopped, error))
        return false;
    *piece = (gnl_piece){.token = piece->token,
                         .text = answer.data,
                         .length = answer.length,
                         .finish = stopped ? GNL_FINISH_STOP : piece->finish,
                         .reasoning = reasoning.data,
                         .reasoning_length = reasoning.length};
    return true;
}
