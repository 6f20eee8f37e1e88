#include "models/picture_settings.h"

#include "base/numbers.h"

// The first of the names that has a count. They end with NULL.
static uint32_t first_count(const checkpoint *source, const char *const *names) {
    for (; *names; names++) {
        const meta_value *value = checkpoint_image_setting(source, *names);
        if (value && value->kind == META_INTEGER && value->integer > 0)
            return (uint32_t)MIN(value->integer, INT32_MAX);
    }
    return 0;
}

picture_settings picture_settings_read(const checkpoint *source) {
    static const char *const resample[] = {"resample", NULL}, *const most_rows[] = {"max_soft_tokens", NULL};
    static const char *const least[] = {"min_pixels", "size.shortest_edge", "image_min_pixels", NULL};
    static const char *const most[] = {"max_pixels", "size.longest_edge", "image_max_pixels", "preproc_image_size",
                                       NULL};
    const meta_value *tiles = checkpoint_image_setting(source, "do_image_splitting");
    return (picture_settings){.resample = first_count(source, resample),
                              .least = first_count(source, least),
                              .most = first_count(source, most),
                              .most_rows = first_count(source, most_rows),
                              .untiled = tiles && tiles->kind == META_BOOL && !tiles->integer};
}
