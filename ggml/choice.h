// Which of the machine's cards the plug-in offers.
#pragma once

#include "gunnel/device.h"

// Every GPU, best first. A software adapter would only slow them down, so it is offered when there is nothing else.
static inline size_t cards_to_offer(const gnl_device_list *list) {
    size_t count = 0;
    while (count < list->card_count && list->cards[count].adapters[0].id.type != GNL_DEVICE_CPU)
        count++;
    return count > 0 ? count : 1;
}
