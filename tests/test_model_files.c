// Models on disk, as users keep them.
#include "native/files.h"
#include "support/checkpoint_checks.h"
#include "support/gguf_writer.h"
#include "support/temp_folder.h"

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

static int create_folder(void **state) {
    static temp_folder folder;
    folder = temp_folder_create();
    *state = &folder;
    return 0;
}

static int remove_folder(void **state) {
    temp_folder_remove(*state);
    return 0;
}

// Shard `index` of `count` holds one tensor, named by the digit `index`, whose one byte is `value`.
static const char *save_gguf(temp_folder *folder, const char *name, uint16_t index, uint16_t count, char value) {
    gguf_writer writer = {0};
    gguf_add_number(&writer, "split.no", GGUF_U16, &index);
    gguf_add_number(&writer, "split.count", GGUF_U16, &count);
    gguf_add_tensor(&writer, (char[]){(char)('0' + index), '\0'}, "I8", SHAPE(1), &value);
    const char *path = temp_path(folder, name);
    gguf_save(&writer, path);
    gguf_writer_free(&writer);
    return path;
}

// With the same tensor as a first shard.
static const char *save_safetensors(temp_folder *folder, const char *name, char value) {
    static const char header[] = "{\"0\":{\"dtype\":\"I8\",\"shape\":[1],\"data_offsets\":[0,1]}}";
    text file = {0};
    text_append(&file, &(uint64_t){strlen(header)}, 8);
    text_printf(&file, "%s%c", header, value);
    const char *path = temp_write(folder, name, text_bytes(&file));
    text_free(&file);
    return path;
}

// `expected` is the byte of each tensor.
static void assert_loads(const char *path, const char *expected) {
    gnl_error error;
    model_files *files = model_files_open(path, true, &error);
    assert_ok(files, error);
    const checkpoint *source = model_files_checkpoint(files);
    assert_int_equal(checkpoint_tensor_count(source), strlen(expected));
    file_reader reader = model_files_reader(files);
    for (size_t i = 0; expected[i]; i++) {
        const checkpoint_tensor *tensor = checkpoint_tensor_at(source, i);
        char value = 0;
        assert_ok(
            file_reader_read(&reader, &(checkpoint_read){tensor->file, tensor->offset, .bytes = 1}, &value, &error),
            error);
        assert_int_equal(value, expected[i]);
    }
    file_reader_close(&reader);
    model_files_close(files);
}

static void assert_fails(const char *path, const char *part_of_message) {
    gnl_error error;
    assert_refused(model_files_open(path, true, &error), &error, part_of_message);
    assert_null(model_files_open(path, true, NULL));
}

static void gguf_loads_under_any_name(void **state) {
    assert_loads(save_gguf(*state, "MODEL.GGUF", 0, 1, 'a'), "a");
    assert_loads(save_gguf(*state, "mod\xc3\xa8le 1/sha256-0123", 0, 1, 'b'), "b");
    save_gguf(*state, "M-00001-OF-00002.GGUF", 0, 2, 'c');
    assert_loads(save_gguf(*state, "M-00002-of-00002.gguf", 1, 2, 'd'), "cd");
}

static void folder_with_one_gguf_model(void **state) {
    temp_folder *folder = *state;
    temp_write(folder, "config.json", BYTES("{}"));
    temp_write(folder, "._m-00001-of-00002.gguf", BYTES("resource fork"));
    save_gguf(folder, "mmproj-f16.gguf", 0, 1, 'x');
    save_gguf(folder, "m-00002-of-00002.GGUF", 1, 2, 'b');
    assert_fails(folder->path, "/m-00001-of-00002.GGUF: shard 1");
    save_gguf(folder, "m-00001-of-00002.GGUF", 0, 2, 'a');
    assert_loads(folder->path, "ab");
    assert_loads(temp_path(folder, ""), "ab");
    save_gguf(folder, "other.gguf", 0, 1, 'x');
    assert_fails(folder->path, "several GGUF models");
    assert_fails(folder->path, "other.gguf");
    save_safetensors(folder, "model.safetensors", 's');
    assert_loads(folder->path, "s");
}

static void links_as_in_the_hub_cache(void **state) {
    temp_folder *folder = *state;
    save_gguf(folder, "blobs/11", 0, 2, 'a');
    const char *blob = save_gguf(folder, "blobs/22", 1, 2, 'b');
    const char *first = temp_link(folder, "snapshot/m-00001-of-00002.gguf", "../blobs/11");
    const char *second = temp_link(folder, "snapshot/m-00002-of-00002.gguf", "../blobs/22");
    assert_loads(second, "ab");
    assert_loads(temp_link(folder, "elsewhere/m-00002-of-00002.gguf", second), "ab");
    assert_loads(temp_link(folder, "elsewhere/current.gguf", "../snapshot/m-00001-of-00002.gguf"), "ab");
    assert_loads(temp_link(folder, "favourite", "elsewhere/current.gguf"), "ab");
    assert_fails(blob, "holds shard 2 of 2");
    assert_int_equal(remove(blob), 0);
    assert_fails(first, "m-00002-of-00002.gguf: is a link to a missing file");
    assert_fails(second, "is a link to ../blobs/22, which is missing");
}

static void a_file_stands_for_its_folder(void **state) {
    temp_folder *folder = *state;
    const char *config = temp_write(folder, "Config.JSON", BYTES("{}"));
    assert_fails(temp_write(folder, "pytorch_model.bin", BYTES("PK\3\4")), "save_pretrained");
    const char *shard = save_safetensors(folder, "model-00001-of-00002.safetensors", 'i');
    temp_write(folder, "model.safetensors.index.json",
               BYTES("{\"weight_map\":{\"0\":\"model-00001-of-00002.safetensors\"}}"));
    assert_loads(folder->path, "i");
    assert_loads(save_safetensors(folder, "MODEL.safetensors", 'm'), "m");
    assert_loads(config, "m");
    // The file that was named is never passed over for another.
    assert_loads(shard, "i");
    assert_loads(save_safetensors(folder, "tuned.safetensors", 't'), "t");
    temp_link(folder, "tokenizer_config.json", "gone");
    assert_fails(config, "tokenizer_config.json: is a link to a missing file");
}

static void paths_that_are_no_model(void **state) {
    temp_folder *folder = *state;
    assert_fails("", "no model was named");
    assert_fails(temp_path(folder, "absent.gguf"), "absent.gguf: no such file");
    assert_fails(folder->path, "config.json: no such file");
    assert_fails(temp_link(folder, "loop.gguf", "loop.gguf"), "which is missing");
    temp_path(folder, "odd/tokenizer.json/");
    assert_fails(temp_path(folder, "odd"), "not a regular file");
}

static void a_read_past_the_end_fails(void **state) {
    gnl_error error;
    model_files *files = model_files_open(save_gguf(*state, "m.gguf", 0, 1, 'a'), true, &error);
    assert_ok(files, error);
    char byte = 0;
    file_reader reader = model_files_reader(files);
    assert_false(file_reader_read(&reader, &(checkpoint_read){"m.gguf", 1ULL << 32, .bytes = 1}, &byte, &error));
    assert_non_null(strstr(error.message, "m.gguf: is cut short"));
    file_reader_close(&reader);
    model_files_close(files);
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, create_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vocabulary_file_opens),   FOLDER_TEST(gguf_loads_under_any_name),
        FOLDER_TEST(folder_with_one_gguf_model),   FOLDER_TEST(links_as_in_the_hub_cache),
        FOLDER_TEST(a_file_stands_for_its_folder), FOLDER_TEST(paths_that_are_no_model),
        FOLDER_TEST(a_read_past_the_end_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
