#include "engine/calls/call_format.h"

#include "base/numbers.h"
#include "tokenizer/tokenizer.h"

// The first that fits is taken.
static const call_format formats[] = {
    {CALLS_HARMONY, {"<|channel|>", "functions."}, NULL, "to=functions.", .single = true},
    {CALLS_GEMMA, {"<|tool_call>", GEMMA_QUOTE}, "<|tool_call>", .before_name = "call:"},
    {CALLS_MISTRAL, {"[TOOL_CALLS]", "[ARGS]"}, "[TOOL_CALLS]", "[TOOL_CALLS]", .short_ids = true},
    {CALLS_MISTRAL_LIST, {"[TOOL_CALLS]"}, "[TOOL_CALLS]", "\"name\":\"", .short_ids = true},
    {CALLS_XML, {"<tool_call>", "<function=", XML_PARAMETER}, "<tool_call>", .before_name = "<function="},
    {CALLS_HERMES, {"<tool_call>", "<function-name>", "\"arguments"}, "<tool_call>", .before_name = "\"name\":\""},
    {CALLS_LLAMA, {"<|start_header_id|>", "ipython", "\"parameters"}, "<|python_tag|>", "\"name\":\"", .single = true},
};

int32_t marker_token(const gnl_tokenizer *tokenizer, const char *spelling) {
    int32_t token = spelling ? tokenizer_find(tokenizer, spelling) : -1;
    return tokenizer_is_marker(tokenizer, token) ? token : -1;
}

static bool fits(const call_format *format, const char *source, const gnl_tokenizer *tokenizer) {
    for (size_t i = 0; i < COUNT_OF(format->signs); i++)
        if (format->signs[i] && !strstr(source, format->signs[i]))
            return false;
    // Spelled out, these could not be told from the text that they enclose.
    if (format->style == CALLS_HARMONY)
        return marker_token(tokenizer, "<|channel|>") >= 0 && marker_token(tokenizer, "<|message|>") >= 0;
    return format->style != CALLS_GEMMA || marker_token(tokenizer, GEMMA_QUOTE) >= 0;
}

const call_format *call_format_of(const gnl_tokenizer *tokenizer, const char *chat_template) {
    const char *source = chat_template ? chat_template : tokenizer_chat_template(tokenizer, true).data;
    for (size_t i = 0; source && strstr(source, "tools") && i < COUNT_OF(formats); i++)
        if (fits(&formats[i], source, tokenizer))
            return &formats[i];
    return NULL;
}
