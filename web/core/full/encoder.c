// The exports that load a picture encoder, after its model.
#include "../core.h"
#include "formats/mmproj.h"
#include "models/model.h"

// Which of `files`, a list of names, is the mmproj of the GGUF file `entry`. Null for none.
const char *EXPORT(core_choose_mmproj)(core *c, const char *entry, const char *files) {
    json_t *names = json_loads(files, 0, NULL);
    const char *answer = core_answer(c, json_pack("s?", mmproj_choose(entry, names)));
    json_decref(names);
    return answer;
}

// Takes the headers that core_open_files has read since the model was loaded.
const char *EXPORT(core_add_mmproj)(core *c) {
    bool added = model_add_vision(c->model, c->source, &c->error);
    checkpoint_free(c->source);
    c->source = NULL;
    return core_status(added);
}

const char *EXPORT(core_encoder_wants)(core *c) {
    checkpoint_read read;
    return vision_wants(c->model, &read) ? core_answer_read(c, &read) : "null";
}

double EXPORT(core_encoder_bytes)(const core *c) {
    return (double)model_vision(c->model, NULL)->file_bytes;
}

const char *EXPORT(core_supply_encoder)(core *c, const uint8_t *bytes) {
    return core_status(vision_supply(c->model, bytes, &c->error));
}

void EXPORT(core_abandon_encoder)(core *c) {
    vision_abandon(c->model, &(gnl_error){GNL_ERROR_IO, "the picture encoder could not be read; ask again"});
    (void)gnl_engine_poll(c->writer, NULL); // so that this reply takes the failure, and not the next
}
