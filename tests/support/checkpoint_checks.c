#include "support/checkpoint_checks.h"

void assert_refused(const void *opened, const gnl_error *error, const char *part_of_message) {
    if (opened)
        fail_msg("opened, but should have failed with '%s'", part_of_message);
    else if (error->status == GNL_OK || !strstr(error->message, part_of_message))
        fail_msg("'%s' does not say '%s'", error->message, part_of_message);
}

// Touches every byte, for ASan.
static void read_value(const meta_value *value) {
    assert_true(value->kind <= META_ARRAY);
    if (value->kind == META_STRING)
        span_hash(value->string);
    for (size_t i = 0; value->kind == META_ARRAY && i < value->count; i++) {
        meta_value item = meta_item(value, i);
        read_value(&item);
    }
}

void assert_consistent(const checkpoint *source, uint64_t file_bytes) {
    for (size_t i = 0; i < checkpoint_meta_count(source); i++) {
        const char *key = NULL;
        const meta_value *value = checkpoint_meta_at(source, i, &key);
        assert_ptr_equal(checkpoint_meta(source, key), value);
        read_value(value);
    }
    const checkpoint_tensor *previous = NULL;
    for (size_t i = 0; i < checkpoint_tensor_count(source); i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(source, i);
        assert_ptr_equal(checkpoint_find(source, tensor->name), tensor);
        assert_true(tensor->offset <= file_bytes && tensor->bytes <= file_bytes - tensor->offset);
        if (previous && strcmp(previous->file, tensor->file) == 0)
            assert_true(previous->offset + previous->bytes <= tensor->offset);
        if (strcmp(tensor->type, "F32") == 0)
            assert_int_equal(tensor->bytes,
                             4 * tensor->shape[0] * tensor->shape[1] * tensor->shape[2] * tensor->shape[3]);
        previous = tensor;
    }
}
