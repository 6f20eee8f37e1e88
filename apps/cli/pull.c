#include "commands.h"
#include "hub/hub.h"
#include "locate.h"
#include "output.h"

#include <stdlib.h>

static void warn_if_it_cannot_run(const char *path) {
    gnl_error fault = {0};
    if (!hub_check_path_runs(path, &fault))
        notice("warning: gunnel cannot run this model: %s", fault.message);
}

bool command_pull(invocation *call, gnl_error *error) {
    bool force = false;
    const option table[] = {{"--force", NULL, OPTION_FLAG, &force, .help = "download even what gunnel cannot run"},
                            {0}};
    if (!options_parse(call, table, error))
        return false;
    if (!hub_is_spec(call->model))
        return MISUSE(call, error, "pull takes hf:owner/repo[:quant or file], not '%s'", call->model);
    char *path = locate_seeing_model(call->model, force ? NEED_NEWEST_ANYWAY : NEED_NEWEST, !call->mmproj, error);
    if (!path)
        return false;
    warn_if_it_cannot_run(path);
    output_text(span_of(path));
    putchar('\n');
    free(path);
    return true;
}
