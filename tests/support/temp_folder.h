// A folder of files that lasts for one test. Failures fail the running test.
#pragma once

#include "base/arena.h"
#include "base/text.h"

typedef struct temp_folder {
    const char *path;
    arena names;
} temp_folder;

temp_folder temp_folder_create(void);
// The path of `name` in the folder, valid until the folder is removed. Creates the subfolders that `name` mentions.
const char *temp_path(temp_folder *folder, const char *name);
// Writes the file and returns its path.
const char *temp_write(temp_folder *folder, const char *name, span bytes);
// Makes a symbolic link and returns its path.
const char *temp_link(temp_folder *folder, const char *name, const char *target);
// With everything in it.
void temp_folder_remove(temp_folder *folder);

void write_whole_file(const char *path, span bytes);
