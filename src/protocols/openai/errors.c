#include "protocols/openai/errors.h"

json_t *api_error_json(const api_error *error, unsigned http_status) {
    const char *refusal = http_status == 429 ? "rate_limit_error" : "invalid_request_error";
    const char *type = http_status >= 500 ? "server_error" : refusal;
    return json_pack("{s{ss ss ss? ss?}}", "error", "message", error->cause.message, "type", type, "param",
                     error->param[0] ? error->param : NULL, "code", error->code);
}
