// What the name of a model's file says about it. Letter case never matters.
#pragma once

#include "base/text.h"

// Compare ASCII letters without case, in any locale.
bool name_starts_with(const char *name, const char *prefix);
bool name_ends_with(const char *name, const char *suffix);
bool name_matches(const char *name, const char *other);

// What follows the last slash.
const char *name_without_folder(const char *path);

// True for a relative path that stays inside its folder on every operating system.
bool name_stays_inside(const char *path);

// "model-00002-of-00003.gguf" is number 2 of 3, with the stem "model".
typedef struct shard_name {
    size_t stem_length;
    uint32_t number, count;
} shard_name;

bool shard_name_parse(const char *name, const char *extension, shard_name *shard);
// Turns `name`, which was parsed as `shard`, into the name of another shard.
void shard_name_renumber(char *name, const shard_name *shard, uint32_t number);

// True for a GGUF file that holds a model, unlike a vision projector or an importance matrix.
bool name_is_gguf_model(const char *path);
// Repositories keep heads that draft tokens beside their models, but a whole model may have "MTP" in its name too. So
// the models are the files of the lowest rank that is there.
typedef enum draft_rank { NAMES_NO_DRAFT, MENTIONS_DRAFT, NAMES_DRAFT } draft_rank;
draft_rank name_draft_rank(const char *path);
// True when both are one file, or shards of one GGUF model.
bool name_is_same_model(const char *name, const char *other);
