// Device specs, as users type them.
#pragma once

#include "base/text.h"
#include "gunnel/device.h"

typedef enum spec_kind { SPEC_DEFAULT, SPEC_LOW_POWER, SPEC_TYPE, SPEC_ID, SPEC_CARD, SPEC_NAME } spec_kind;

typedef struct device_spec {
    const char *source;
    spec_kind kind;
    gnl_backend backend;
    gnl_device_id id; // SPEC_TYPE uses only the type
    uint32_t card;
    span name;
    bool from_variable; // GUNNEL_DEVICE, which its user may have forgotten
} device_spec;

// Borrows `source`; NULL is the default. What is no keyword or index is part of a name, so parsing cannot fail.
device_spec spec_parse(const char *source);
bool spec_matches(const device_spec *spec, const gnl_adapter *adapter);
