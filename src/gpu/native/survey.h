// Asking the driver's back ends for their adapters.
#pragma once

#include "gpu/driver.h"
#include "gpu/ranking.h"

typedef struct survey {
    const driver *calls;
    driver_instance *primary, *gl; // NULL until started, or if that failed
    candidate candidates[MAX_ADAPTERS];
    driver_adapter *handles[MAX_ADAPTERS]; // by candidate.listed
    driver_report reports[MAX_ADAPTERS];   // the same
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
