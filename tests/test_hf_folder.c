// Hugging Face folders and safetensors, on files in memory.
#include "base/numbers.h"
#include "support/checkpoint_checks.h"
#include "support/fuzz.h"
#include "support/gguf_writer.h"

#include <math.h>

enum { DATA_BYTES = 48 };

#define TENSOR(name, type, shape, offsets)                                                                             \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static const char header_json[] =
    "{\"__metadata__\":{\"format\":\"pt\"}," TENSOR("b", "BF16", "[2,1,3,1,2]", "[24,48]") "," TENSOR(
        "a", "F32", "[2,3]", "[0,24]") "," TENSOR("none", "U8", "[0]", "[24,24]") "}  ";

static const char config_json[] =
    "\xef\xbb\xbf{\r\n\"size\": 576, \"eps\": 1e-05, \"tied\": true, \"pad\": null, \"act\": \"NaN \\\" Infinity\",\r\n"
    "\"rope\": {\"factor\": 8.0, \"deep\": {\"x\": -1}}, \"eos\": [2, [3], null], \"range\": [-Infinity,Infinity],\r\n"
    "\"nan\": NaN, \"new\": {\"__float__\": \"Infinity\"}, \"long\": 1000000000000000019884624838656}\r\n";

static const char index_json[] =
    "\xef\xbb\xbf{\"weight_map\": {\"a\": \"one.safetensors\", \"z\": \"two.safetensors\", "
    "\"b\": \"one.safetensors\"}}\r\n";

static text safetensors(span header) {
    text file = {0};
    text_append(&file, &(uint64_t){header.length}, 8);
    text_append(&file, header.data, header.length);
    text_append(&file, (char[DATA_BYTES]){0}, DATA_BYTES);
    return file;
}

static checkpoint *open_config(span config, gnl_error *error) {
    return checkpoint_from_files(NULL, false, &(memory_file){"config.json", config}, 1, error);
}

static checkpoint *open_with(const char *name, span bytes, gnl_error *error) {
    memory_file files[] = {{"config.json", BYTES("{}")}, {name, bytes}};
    return checkpoint_from_files(NULL, true, files, COUNT_OF(files), error);
}

static checkpoint *open_header(span header, gnl_error *error) {
    text file = safetensors(header);
    checkpoint *source = open_with("model.safetensors", text_bytes(&file), error);
    text_free(&file);
    return source;
}

static checkpoint *open_index(span index, gnl_error *error) {
    text one = safetensors(BYTES(header_json));
    text two = safetensors(BYTES("{" TENSOR("z", "F16", "[]", "[0,2]") "}"));
    memory_file files[] = {{"config.json", BYTES("{}")},
                           {"model.safetensors.index.json", index},
                           {"one.safetensors", text_bytes(&one)},
                           {"copy.safetensors", text_bytes(&one)},
                           {"two.safetensors", text_bytes(&two)}};
    checkpoint *source = checkpoint_from_files(NULL, true, files, COUNT_OF(files), error);
    text_free(&one);
    text_free(&two);
    return source;
}

static void reads_config_as_python_writes_it(void **state) {
    (void)state;
    gnl_error error;
    checkpoint *source = open_config(BYTES(config_json), &error);
    assert_ok(source, error);
    assert_int_equal(checkpoint_kind_of(source), CHECKPOINT_HUGGING_FACE);
    assert_int_equal(checkpoint_meta(source, "size")->integer, 576);
    assert_true(checkpoint_meta(source, "size")->real == 576);
    assert_true(checkpoint_meta(source, "eps")->real == 1e-5);
    assert_int_equal(checkpoint_meta(source, "tied")->kind, META_BOOL);
    assert_int_equal(checkpoint_meta(source, "tied")->integer, 1);
    assert_null(checkpoint_meta(source, "pad"));
    assert_true(span_is(checkpoint_meta(source, "act")->string, "NaN \" Infinity"));
    assert_int_equal(checkpoint_meta(source, "rope.factor")->kind, META_REAL);
    assert_int_equal(checkpoint_meta(source, "rope.deep.x")->integer, -1);
    meta_value inner = meta_item(checkpoint_meta(source, "eos"), 1);
    assert_int_equal(meta_item(&inner, 0).integer, 3);
    assert_true(meta_item(checkpoint_meta(source, "range"), 0).real == -INFINITY);
    assert_true(meta_item(checkpoint_meta(source, "range"), 1).real == INFINITY);
    assert_true(isnan(checkpoint_meta(source, "nan")->real));
    assert_true(checkpoint_meta(source, "new")->real == INFINITY);
    assert_true(checkpoint_meta(source, "long")->real == 1e30);
    checkpoint_free(source);
}

static void reads_documents_without_a_config(void **state) {
    (void)state;
    text tokenizer = {0};
    text_printf(&tokenizer, "\xef\xbb\xbf%300000s", "{}");
    memory_file files[] = {{"tokenizer.json", text_bytes(&tokenizer)},
                           {"chat_template.jinja", BYTES("")},
                           {"generation_config.json", BYTES("{\"top_k\": 20}")}};
    gnl_error error;
    checkpoint *source = checkpoint_from_files(NULL, false, files, COUNT_OF(files), &error);
    assert_ok(source, error);
    assert_true(span_is(checkpoint_document(source, "tokenizer.json"), tokenizer.data + 3));
    assert_non_null(checkpoint_document(source, "chat_template.jinja").data);
    assert_null(checkpoint_document(source, "tokenizer_config.json").data);
    assert_int_equal(checkpoint_meta(source, "generation.top_k")->integer, 20);
    checkpoint_free(source);
    assert_refused(checkpoint_from_files(NULL, true, files, COUNT_OF(files), &error), &error, "config.json: no such");
    text_free(&tokenizer);
}

static void refuses_bad_text_files(void **state) {
    (void)state;
    gnl_error error;
    assert_refused(open_config(BYTES("{\n\"a\": 1,\n}"), &error), &error, "config.json: is not valid JSON (line 3");
    assert_refused(open_config(BYTES("[]"), &error), &error, "not a JSON object");
    assert_refused(open_config(BYTES("\xff\xfe{\0}\0"), &error), &error, "UTF-16");
    assert_refused(open_with("tokenizer.json", BYTES("version https://git-lfs.github.com/spec/v1"), &error), &error,
                   "tokenizer.json: is a Git LFS pointer");
    text json = {0};
    text_printf(&json, "{\"%600s\": 1}", "key");
    assert_refused(open_config(text_bytes(&json), &error), &error, "limit of 512 bytes");
    text_truncate(&json, 0);
    text_printf(&json, "%9000000s", "{}");
    assert_refused(open_config(text_bytes(&json), &error), &error, "limit of 8 MiB");
    text_truncate(&json, 0);
    for (int i = 0; i < 40; i++)
        text_add(&json, "{\"a\":");
    text_add(&json, "1");
    for (int i = 0; i < 40; i++)
        text_add(&json, "}");
    assert_refused(open_config(text_bytes(&json), &error), &error, "limit of 32 levels");
    text_free(&json);
}

static void reads_safetensors(void **state) {
    (void)state;
    gnl_error error;
    checkpoint *source = open_header(BYTES(header_json), &error);
    assert_ok(source, error);
    assert_int_equal(checkpoint_tensor_count(source), 3);
    assert_memory_equal(checkpoint_find(source, "a")->shape, SHAPE(3, 2, 1, 1), 32);
    const checkpoint_tensor *b = checkpoint_find(source, "b");
    assert_memory_equal(b->shape, SHAPE(2, 1, 3, 2), 32);
    assert_string_equal(b->type, "BF16");
    assert_string_equal(b->file, "model.safetensors");
    assert_int_equal(b->offset, 8 + strlen(header_json) + 24);
    assert_int_equal(b->bytes, 24);
    checkpoint_free(source);
}

static void reads_a_long_header(void **state) {
    (void)state;
    text header = {0};
    text_printf(&header, "%200000s", header_json);
    gnl_error error;
    checkpoint *source = open_header(text_bytes(&header), &error);
    assert_ok(source, error);
    assert_int_equal(checkpoint_find(source, "a")->offset, 200008);
    checkpoint_free(source);
    text_free(&header);
}

static void refuses_bad_safetensors(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "no JSON object"},
        {"{\"a\":1}", "no valid type"},
        {"{" TENSOR("a", "F32", "[-1]", "[0,4]") "}", "no valid type"},
        {"{" TENSOR("a", "F32", "[1]", "[4,0]") "}", "no valid type"},
        {"{" TENSOR("a", "F32", "[4294967296,4294967296]", "[0,0]") "}", "no valid type"},
        {"{" TENSOR("a", "F32", "[4611686018427387904]", "[0,0]") "}", "does not fit"},
        {"{" TENSOR("a", "F32", "[2]", "[0,4]") "}", "does not fit"},
        {"{" TENSOR("a", "F12", "[2]", "[0,3]") "}", "unknown type F12"},
        {"{" TENSOR("a", "F32", "[13]", "[0,52]") "}", "cut short"},
        {"{" TENSOR("a", "I8", "[2]", "[0,2]") "," TENSOR("b", "I8", "[2]", "[1,3]") "}", "overlap"},
        {"{" TENSOR("a", "I8", "[2]", "[0,2]") "," TENSOR("a", "I8", "[2]", "[2,4]") "}", "duplicate"},
    };
    gnl_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(open_header(span_of(cases[i][0]), &error), &error, cases[i][1]);

    text file = safetensors(BYTES(header_json));
    for (size_t length = 1; length < file.length; length++)
        assert_refused(open_with("model.safetensors", (span){file.data, length}, &error), &error, "cut short");
    text_free(&file);
    assert_refused(open_with("model.safetensors", BYTES("<html lang=en>"), &error), &error, "web page");
    assert_refused(open_with("model.safetensors", BYTES("GGUF\3\0\0\0\0"), &error), &error, "is a GGUF file");
}

static void explains_absent_weights(void **state) {
    (void)state;
    gnl_error error;
    assert_refused(open_with("README.md", BYTES("x"), &error), &error, "model.safetensors: no such file");
    assert_refused(open_with("pytorch_model.bin", BYTES("PK\3\4"), &error), &error, "save_pretrained");
    assert_refused(open_with("pytorch_model.bin.index.json", BYTES("{}"), &error), &error, "save_pretrained");
}

static void follows_the_index(void **state) {
    (void)state;
    gnl_error error;
    checkpoint *source = open_index(BYTES(index_json), &error);
    assert_ok(source, error);
    assert_int_equal(checkpoint_tensor_count(source), 4);
    assert_string_equal(checkpoint_find(source, "b")->file, "one.safetensors");
    assert_string_equal(checkpoint_find(source, "z")->file, "two.safetensors");
    checkpoint_free(source);

    static const char *const cases[][2] = {
        {"\"three.safetensors\"", "three.safetensors: this shard of the model is missing"},
        {"\"one.safetensors\"", "lists tensor 'z'"},
        {"\"copy.safetensors\"", "appears twice"},
        {"\"../two.safetensors\"", "inside the model's folder"},
        {"\"a/.. /two.safetensors\"", "inside the model's folder"},
        {"\"/two.safetensors\"", "inside the model's folder"},
        {"\"..\\\\two.safetensors\"", "inside the model's folder"},
        {"\"C:two.safetensors\"", "inside the model's folder"},
        {"\"\"", "inside the model's folder"},
        {"7", "inside the model's folder"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char index[128];
        snprintf(index, sizeof index, "{\"weight_map\": {\"a\": \"one.safetensors\", \"z\": %s}}", cases[i][0]);
        assert_refused(open_index(span_of(index), &error), &error, cases[i][1]);
    }
    assert_refused(open_index(BYTES("{}"), &error), &error, "no weight_map");
}

static checkpoint *open_weights(span file, gnl_error *error) {
    return open_with("model.safetensors", file, error);
}

static void fuzz(void **state) {
    (void)state;
    static const char *const words[] = {
        "0", "1",   "-1",      "4294967296", "9223372036854775807", "1e999", "NaN", "null", "\"", "\\", "[", "{}",
        ",", "../", "\\u0000", NULL};
    text file = safetensors(BYTES(header_json));
    const struct {
        checkpoint *(*open)(span bytes, gnl_error *error);
        span seed;
    } targets[] = {{open_weights, text_bytes(&file)},
                   {open_header, BYTES(header_json)},
                   {open_config, BYTES(config_json)},
                   {open_index, BYTES(index_json)}};
    uint64_t random = 2;
    size_t rounds = fuzz_rounds(5000);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        size_t opened = 0;
        for (size_t round = 0; round < rounds; round++) {
            text bytes = fuzz_mutate(&random, targets[i].seed, words);
            gnl_error error = {0};
            checkpoint *source = targets[i].open(text_bytes(&bytes), &error);
            size_t file_bytes = targets[i].open == open_header ? 8 + bytes.length + DATA_BYTES : bytes.length;
            if (source)
                assert_consistent(source, targets[i].open == open_index ? file.length : file_bytes);
            else
                assert_refused(source, &error, ": ");
            opened += source != NULL;
            checkpoint_free(source);
            text_free(&bytes);
        }
        assert_true(opened >= rounds / 200);
    }
    text_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_config_as_python_writes_it),
        cmocka_unit_test(reads_documents_without_a_config),
        cmocka_unit_test(refuses_bad_text_files),
        cmocka_unit_test(reads_safetensors),
        cmocka_unit_test(reads_a_long_header),
        cmocka_unit_test(refuses_bad_safetensors),
        cmocka_unit_test(explains_absent_weights),
        cmocka_unit_test(follows_the_index),
        cmocka_unit_test(fuzz),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
