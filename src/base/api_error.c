#include "base/api_error.h"

#include "base/text.h"

#include <stdio.h>

bool api_error_blame(api_error *error, const char *param, const char *code) {
    snprintf(error->param, sizeof error->param, "%s", param ? param : "");
    error->param[valid_utf8_length(span_of(error->param))] = '\0';
    error->code = code;
    return false;
}

bool api_error_pass(bool fine, const api_error *problem, gnl_error *error) {
    if (!fine && error)
        *error = problem->cause;
    return fine;
}
