// The public list of devices.
#include "gpu/limits.h"
#include "gpu/native/survey.h"

#include <stdlib.h>

// One allocation, so that gnl_free frees it.
typedef struct list_storage {
    gnl_device_list list;
    gnl_card cards[MAX_ADAPTERS];
    gnl_adapter adapters[MAX_ADAPTERS];
} list_storage;

static bool fill_list(list_storage *storage, survey *found, const gnl_device_desc *desc, gnl_error *error) {
    device_spec spec = survey_spec(desc->spec);
    const candidate *picked = ranking_pick(found->candidates, found->count, &spec);
    if (!picked && found->count > 0) {
        ranking_no_match(found->candidates, found->count, &spec, error);
        return false;
    }
    storage->list = (gnl_device_list){.cards = storage->cards, .reason = NO_DEVICE_MESSAGE};
    for (size_t i = 0; i < found->count; i++) {
        gnl_adapter *adapter = &storage->adapters[i];
        *adapter = found->candidates[i].adapter;
        if (!limits_lower(&adapter->features, desc->limits, error))
            return false;
        gnl_card *card = &storage->cards[adapter->card];
        if (card->adapter_count++ == 0)
            card->adapters = adapter;
        storage->list.card_count = adapter->card + 1;
    }
    if (picked) {
        storage->list.chosen = &storage->adapters[picked - found->candidates];
        storage->list.reason = ranking_reason(found->candidates, found->count, &spec, picked);
    }
    return true;
}

gnl_device_list *gnl_device_list_all(const gnl_device_desc *desc, gnl_error *error) {
    survey *found = survey_create(error);
    if (!found)
        return NULL;
    survey_add_gl(found);
    list_storage *storage = calloc(1, sizeof *storage);
    bool filled = storage ? fill_list(storage, found, desc ? desc : &(gnl_device_desc){0}, error) : FAIL_MEMORY(error);
    survey_free(found);
    if (filled)
        return &storage->list;
    free(storage);
    return NULL;
}

uint32_t gnl_device_count(const gnl_device_list *list, gnl_device_type type) {
    uint32_t count = 0;
    for (size_t i = 0; i < list->card_count; i++)
        count += list->cards[i].adapters[0].id.type == type;
    return count;
}

bool gnl_device_id_from_spec(const char *spec, gnl_device_id *id, gnl_error *error) {
    if (!id)
        return FAIL(error, GNL_ERROR_ARGUMENT, "gnl_device_id_from_spec was given NULL; pass a place for the id");
    device_spec parsed = survey_spec(spec);
    if (parsed.kind == SPEC_ID || (parsed.kind == SPEC_TYPE && parsed.backend == GNL_BACKEND_ANY)) {
        *id = parsed.id;
        return true;
    }
    gnl_adapter adapter;
    if (!gnl_device_choose(&(gnl_device_desc){.spec = spec}, &adapter, error))
        return false;
    *id = adapter.id;
    return true;
}
