#include "commands.h"
#include "hub/hub.h"
#include "locate.h"
#include "output.h"

#include <stdlib.h>

bool command_pull(invocation *call, gnl_error *error) {
    const option table[] = {{0}};
    if (!options_parse(call, table, error))
        return false;
    if (!hub_is_spec(call->model))
        return MISUSE(call, error, "pull takes hf:owner/repo[:quant or file], not '%s'", call->model);
    char *path = locate_model(call->model, NEED_NEWEST, error);
    if (!path)
        return false;
    output_text(span_of(path));
    putchar('\n');
    free(path);
    return true;
}
