// Models on disk, as users keep them.
#include "native/files.h"
#include "support/gguf_writer.h"
#include "support/temp_folder.h"
#include "support/testing.h"

static void vocabulary_file_opens(void **state) {
    (void)state;
    gnl_error error;
    model_files *files = model_files_open(shared_path("fixtures/vocab/ggml-vocab-llama-spm.gguf"), true, &error);
    assert_ok(files, error);
    const checkpoint *source = model_files_checkpoint(files);
    assert_int_equal(checkpoint_tensor_count(source), 0);
    const meta_value *tokens = checkpoint_meta(source, "tokenizer.ggml.tokens");
    assert_int_equal(tokens->count, 32000);
    assert_true(span_is(meta_item(tokens, 2).string, "</s>"));
    model_files_close(files);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(vocabulary_file_opens)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
