#include "protocols/responses/responses.h"

static const json_t *callee_of(const response *r, const block *one) {
    return one->kind == BLOCK_CALL ? member(r->callees, json_string_value(one->name)) : NULL;
}

bool response_is_custom_call(const response *r, const block *one) {
    return member_is(callee_of(r, one), "type", "custom");
}

// A call that was cut short has none.
json_t *response_custom_input(const block *one) {
    json_t *arguments = block_arguments(one), *input = json_incref(member(arguments, "input"));
    json_decref(arguments);
    return input ? input : json_string("");
}

json_t *response_item_id(const response *r, const block *one) {
    static const char *const prefixes[] = {[BLOCK_REASONING] = "rs", [BLOCK_TEXT] = "msg", [BLOCK_CALL] = "fc"};
    return json_sprintf("%s_%s%02x", response_is_custom_call(r, one) ? "ctc" : prefixes[one->kind], r->id, one->index);
}

json_t *response_part(const response *r, const block *one) {
    if (one->kind == BLOCK_REASONING)
        return json_pack("{ss so}", "type", r->as_summary ? "summary_text" : "reasoning_text", "text",
                         block_string(one));
    return json_pack("{ss so s[] so}", "type", "output_text", "text", block_string(one), "annotations", "logprobs",
                     one->logprobs ? json_copy(one->logprobs) : json_array());
}

static json_t *call_members(const response *r, const block *one) {
    const json_t *callee = callee_of(r, one);
    bool is_custom = response_is_custom_call(r, one);
    return json_pack("{ss sO sO sO* so}", "type", is_custom ? "custom_tool_call" : "function_call", "call_id",
                     one->call_id, "name", callee ? member(callee, "name") : one->name, "namespace",
                     member(callee, "namespace"), is_custom ? "input" : "arguments",
                     is_custom ? response_custom_input(one) : block_string(one));
}

static json_t *own_members(const response *r, const block *one, bool done) {
    if (one->kind == BLOCK_CALL)
        return call_members(r, one);
    json_t *parts = done ? json_pack("[o]", response_part(r, one)) : json_array();
    if (one->kind == BLOCK_TEXT)
        return json_pack("{ss ss so}", "type", "message", "role", "assistant", "content", parts);
    json_t *encrypted = done && r->as_encrypted ? json_pack("s+", PLAIN_REASONING, text_string(&one->said)) : NULL;
    return json_pack("{ss so s[] so*}", "type", "reasoning", r->as_summary ? "summary" : "content", parts,
                     r->as_summary ? "content" : "summary", "encrypted_content", encrypted);
}

json_t *response_item(const response *r, const block *one, bool done) {
    const char *ending = one->is_cut ? "incomplete" : "completed";
    json_t *item = json_pack("{so ss}", "id", response_item_id(r, one), "status", done ? ending : "in_progress");
    if (json_object_update_new(item, own_members(r, one, done)) == 0)
        return item;
    json_decref(item);
    return NULL;
}
