// Asking wgpu's back ends for their adapters.
#pragma once

#include "gpu/ranking.h"

#include <wgpu.h>

typedef struct survey {
    WGPUInstance primary, gl; // NULL until started
    candidate candidates[MAX_ADAPTERS];
    WGPUAdapter handles[MAX_ADAPTERS]; // by candidate.listed
    size_t count;
} survey;

// A NULL `source` reads GUNNEL_DEVICE.
device_spec survey_spec(const char *source);

// Lists Vulkan, Metal and Direct3D 12. NULL when memory runs out.
survey *survey_create(gnl_error *error);
// Does nothing the second time.
void survey_add_gl(survey *found);
// As ranking_pick, and adds OpenGL when that could change the answer.
candidate *survey_pick(survey *found, const device_spec *spec);
void survey_free(survey *found);

gnl_adapter survey_describe(WGPUAdapter handle);
// Sets the numbers in `features`.
void survey_read_limits(const WGPULimits *limits, gnl_features *features);
