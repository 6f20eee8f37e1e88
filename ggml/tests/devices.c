#include "../choice.h"
#include "base/numbers.h"
#include "host.h"

void every_gpu_is_offered_and_the_cpu_only_alone(void **state) {
    (void)state;
    const gnl_adapter adapters[] = {{.id = {GNL_DEVICE_DISCRETE, 0}},
                                    {.id = {GNL_DEVICE_DISCRETE, 1}},
                                    {.id = {GNL_DEVICE_INTEGRATED, 0}},
                                    {.id = {GNL_DEVICE_CPU, 0}}};
    const gnl_card cards[] = {{adapters, 1}, {adapters + 1, 1}, {adapters + 2, 1}, {adapters + 3, 1}};
    assert_int_equal(cards_to_offer(&(gnl_device_list){.cards = cards, .card_count = 4}), 3);
    assert_int_equal(cards_to_offer(&(gnl_device_list){.cards = cards, .card_count = 2}), 2);
    assert_int_equal(cards_to_offer(&(gnl_device_list){.cards = cards + 3, .card_count = 1}), 1);
}

void free_memory_follows_the_buffers(void **state) {
    const host *h = *state;
    ggml_backend_dev_t device = ggml_backend_get_device(h->plugin);
    size_t before, during, after, total;
    ggml_backend_dev_memory(device, &before, &total);
    assert_uint_in_range(before, 64 * MIB, total);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_buffer(h->plugin, 32 * MIB);
    ggml_backend_dev_memory(device, &during, &total);
    ggml_backend_buffer_free(buffer);
    ggml_backend_dev_memory(device, &after, &total);
    assert_int_equal(before - during, 32 * MIB);
    assert_int_equal(after, before);
}
