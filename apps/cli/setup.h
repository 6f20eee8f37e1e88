// A device, a model on it, and an engine or a session, as the command line asks for them. They open in steps, so that
// a command can find cheap faults before the slow load.
#pragma once

#include "gunnel.h"
#include "options.h"
#include "output.h"

// Zero is empty; setup_close accepts any stage.
typedef struct setup {
    char *path;
    const char *chat_template; // the command sets it for the engine; NULL is the model's own
    bool no_tokenizer;         // and this for the load
    gnl_device *device;
    gnl_model *model;     // only inspected, until the load
    gnl_engine *engine;   // for replies
    gnl_session *session; // for logits and benchmarks
    progress_bar loading;
    const char *dump_folder;
    bool dump_failed;
} setup;

// Sets `path` and `model`, downloading it if it must, and checks all that its headers tell.
bool setup_find(setup *self, const invocation *call, gnl_error *error);
// The same, for a command that wants a reply. The model then has its tokenizer.
bool setup_find_writer(setup *self, const invocation *call, gnl_error *error);
// Fails unless the model takes pictures. Unless the command `wants_pictures`, it first downloads what would let it.
bool setup_need_pictures(setup *self, const invocation *call, gnl_error *error);
// The device that the command line asks for. `desc` adds to that.
gnl_device *setup_open_device(const invocation *call, gnl_device_desc desc, gnl_error *error);
// Opens the device and loads the weights.
bool setup_load(setup *self, const invocation *call, gnl_error *error);
// The same in two steps, for a command that opens its engine between them. The shaders for prompts of up to
// `longest_prompt` tokens (0 is any) then compile while the weights are on their way.
bool setup_begin_load(setup *self, const invocation *call, gnl_error *error);
bool setup_finish_load(setup *self, uint32_t longest_prompt, gnl_error *error);
bool setup_open_engine(setup *self, uint32_t context, uint32_t speculate, gnl_error *error);
bool setup_open_session(setup *self, uint32_t context, uint32_t batch, gnl_error *error);
void setup_close(setup *self);
