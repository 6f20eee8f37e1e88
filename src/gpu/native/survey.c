#include "gpu/native/survey.h"

#include "gpu/limits.h"
#include "gpu/native/driver_leaks.h"
#include "gpu/report.h"
#include "platform/platform.h"

#include <stdlib.h>

device_spec survey_spec(const char *source) {
    device_spec spec = spec_parse(source ? source : getenv("GUNNEL_DEVICE"));
    spec.from_variable = !source;
    return spec;
}

static void add_adapters(survey *found, driver_instance *instance, bool has_dxc) {
    driver_adapter *handles[MAX_ADAPTERS];
    size_t count = found->calls->list(instance, handles, MAX_ADAPTERS - found->count);
    for (size_t i = 0; i < count; i++) {
        driver_report report = {0};
        found->calls->describe(handles[i], &report);
        gnl_adapter adapter = report_to_adapter(&report);
        adapter.fxc = adapter.backend == GNL_BACKEND_D3D12 && !has_dxc;
        adapter.features.emulated_dot |= adapter.fxc;
        bool computes = adapter.features.max_threads > 0 && adapter.features.max_bindings > 0;
        if (!computes || adapter.backend == GNL_BACKEND_ANY) {
            found->calls->free_adapter(handles[i]);
            continue;
        }
        found->handles[found->count] = handles[i];
        found->reports[found->count] = report;
        found->candidates[found->count] = (candidate){.adapter = adapter, .listed = (uint32_t)found->count};
        found->count++;
    }
    ranking_sort(found->candidates, found->count);
}

static driver_instance *start_backends(survey *found, bool opengl, const char *dxc) {
    driver_leaks_begin();
    driver_instance *instance = found->calls->start(opengl, dxc);
    if (instance)
        add_adapters(found, instance, *dxc != '\0');
    driver_leaks_end();
    return instance;
}

survey *survey_create(gnl_error *error) {
    survey *found = calloc(1, sizeof *found);
    if (!found) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    platform_quiet_drivers();
    text dxc = platform_load_dxc();
    found->calls = driver_for_own_devices;
    found->primary = start_backends(found, false, text_string(&dxc));
    text_free(&dxc);
    return found;
}

void survey_add_gl(survey *found) {
    if (!found->gl)
        found->gl = start_backends(found, true, "");
}

candidate *survey_pick(survey *found, const device_spec *spec) {
    const candidate *picked = ranking_pick(found->candidates, found->count, spec);
    if (ranking_needs_gl(spec, picked) && (!picked || platform_may_have_gpu()))
        survey_add_gl(found);
    return ranking_pick(found->candidates, found->count, spec);
}

void survey_free(survey *found) {
    if (!found)
        return;
    for (size_t i = 0; i < found->count; i++)
        found->calls->free_adapter(found->handles[i]);
    if (found->gl)
        found->calls->stop(found->gl);
    if (found->primary)
        found->calls->stop(found->primary);
    free(found);
}

bool gnl_device_choose(const gnl_device_desc *desc, gnl_adapter *adapter, gnl_error *error) {
    if (!adapter)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_device_choose was given NULL; pass a place for the adapter");
    survey *found = survey_create(error);
    if (!found)
        return false;
    device_spec spec = survey_spec(desc ? desc->spec : NULL);
    const candidate *picked = survey_pick(found, &spec);
    bool matched = picked != NULL;
    if (matched)
        *adapter = picked->adapter;
    else
        ranking_no_match(found->candidates, found->count, &spec, error);
    survey_free(found);
    return matched && limits_lower(&adapter->features, desc ? desc->limits : NULL, error);
}
