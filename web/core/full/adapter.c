// The exports that give a model its adapter, between its own headers and core_open_model.
#include "../core.h"
#include "formats/checkpoint.h"

// Its headers are then read as the model's were.
const char *EXPORT(core_open_adapter)(core *c, const char *entry) {
    c->adapted = c->source;
    c->source = checkpoint_begin_adapter(entry, &c->error);
    return core_status(c->source);
}

void EXPORT(core_attach_adapter)(core *c) {
    checkpoint_set_adapter(c->adapted, c->source);
    c->source = c->adapted;
    c->adapted = NULL;
}
