// The GGUF reader, on files in memory.
#include "base/numbers.h"
#include "support/checkpoint_checks.h"
#include "support/fuzz.h"
#include "support/gguf_writer.h"

static const float bias[3] = {1, -2, 3};

static text small_model(void) {
    gguf_writer writer = {0};
    gguf_add_string(&writer, "general.architecture", "llama");
    gguf_add_u32(&writer, "general.alignment", 32);
    gguf_add_array(&writer, "tokens", GGUF_STRING, (const char *[]){"a", "", "\xff!"}, 3);
    gguf_add_array(&writer, "types", GGUF_I16, (int16_t[]){-3, 7}, 2);
    gguf_add_tensor(&writer, "matrix", "Q4_0", SHAPE(32, 2), NULL);
    gguf_add_tensor(&writer, "vector", "F32", SHAPE(3), bias);
    text image = gguf_image(&writer);
    gguf_writer_free(&writer);
    return image;
}

// The offset that follows `word`.
static size_t after(const text *image, const char *word) {
    size_t length = strlen(word);
    size_t at = 0;
    while (memcmp(image->data + at, word, length) != 0)
        at++;
    return at + length;
}

static checkpoint *open_written(gguf_writer *writer, gnl_error *error) {
    text image = gguf_image(writer);
    checkpoint *source = checkpoint_from_image(text_bytes(&image), error);
    text_free(&image);
    gguf_writer_free(writer);
    return source;
}

static void reads_tensors_and_arrays(void **state) {
    (void)state;
    text image = small_model();
    for (char version = 2; version <= 3; version++) {
        image.data[4] = version;
        gnl_error error;
        checkpoint *source = checkpoint_from_image(text_bytes(&image), &error);
        assert_ok(source, error);
        const checkpoint_tensor *matrix = checkpoint_find(source, "matrix");
        assert_string_equal(matrix->type, "Q4_0");
        assert_memory_equal(matrix->shape, SHAPE(32, 2, 1, 1), sizeof matrix->shape);
        assert_int_equal(matrix->bytes, 36);
        assert_memory_equal(image.data + checkpoint_find(source, "vector")->offset, bias, sizeof bias);
        assert_null(checkpoint_find(source, "matri"));
        assert_null(checkpoint_meta(source, "general"));
        assert_true(span_is(meta_item(checkpoint_meta(source, "tokens"), 2).string, "\xff!"));
        assert_int_equal(meta_item(checkpoint_meta(source, "types"), 0).integer, -3);
        checkpoint_free(source);
    }
    text_free(&image);
}

static void reads_every_kind_of_number(void **state) {
    (void)state;
    const struct {
        const void *stored;
        gguf_type type;
        meta_kind kind;
        double value;
    } cases[] = {
        {&(uint8_t){200}, GGUF_U8, META_INTEGER, 200},
        {&(int8_t){-128}, GGUF_I8, META_INTEGER, -128},
        {&(uint16_t){65535}, GGUF_U16, META_INTEGER, 65535},
        {&(int16_t){-2}, GGUF_I16, META_INTEGER, -2},
        {&(uint32_t){UINT32_MAX}, GGUF_U32, META_INTEGER, UINT32_MAX},
        {&(int32_t){INT32_MIN}, GGUF_I32, META_INTEGER, INT32_MIN},
        {&(uint64_t){1ULL << 40}, GGUF_U64, META_INTEGER, 0x1p40},
        {&(uint64_t){1ULL << 63}, GGUF_U64, META_REAL, 0x1p63},
        {&(int64_t){INT64_MIN}, GGUF_I64, META_INTEGER, -0x1p63},
        {&(float){-0.25F}, GGUF_F32, META_REAL, -0.25},
        {&(double){1e300}, GGUF_F64, META_REAL, 1e300},
        {&(uint8_t){1}, GGUF_BOOL, META_BOOL, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gguf_writer writer = {0};
        gguf_add_number(&writer, "one", cases[i].type, cases[i].stored);
        gguf_add_array(&writer, "many", cases[i].type, cases[i].stored, 1);
        gnl_error error;
        checkpoint *source = open_written(&writer, &error);
        assert_ok(source, error);
        meta_value values[] = {*checkpoint_meta(source, "one"), meta_item(checkpoint_meta(source, "many"), 0)};
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            assert_int_equal(values[j].kind, cases[i].kind);
            assert_true(cases[i].kind == META_BOOL || values[j].real == cases[i].value);
            assert_true(cases[i].kind == META_REAL || (double)values[j].integer == cases[i].value);
        }
        checkpoint_free(source);
    }
}

static void honours_alignment(void **state) {
    (void)state;
    for (uint32_t alignment = 1; alignment <= 4096; alignment *= 8) {
        gguf_writer writer = {.alignment = alignment};
        gguf_add_u32(&writer, "general.alignment", alignment);
        gguf_add_tensor(&writer, "first", "I8", SHAPE(5), NULL);
        gguf_add_tensor(&writer, "second", "F32", SHAPE(3), bias);
        text image = gguf_image(&writer);
        gnl_error error;
        checkpoint *source = checkpoint_from_image(text_bytes(&image), &error);
        assert_ok(source, error);
        assert_memory_equal(image.data + checkpoint_find(source, "second")->offset, bias, sizeof bias);
        checkpoint_free(source);
        text_free(&image);
        gguf_writer_free(&writer);
    }
}

static void names_what_a_file_is_instead(void **state) {
    (void)state;
    const struct {
        span bytes;
        const char *message;
    } cases[] = {
        {BYTES(""), "model.gguf: is empty"},
        {BYTES("GGUF\0\0\0\3"), "big-endian"},
        {BYTES("GGUF\1\0\0\0"), "version 1"},
        {BYTES("GGUF\4\0\0\0"), "version 4"},
        {BYTES("tjgg\3\0\0\0"), "GGML"},
        {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), "git lfs pull"},
        {BYTES("\r\n<!DOCTYPE HTML><html>"), "web page"},
        {BYTES("PK\3\4"), "zip"},
        {BYTES("Entry not found"), "not a GGUF file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gnl_error error;
        assert_refused(checkpoint_from_image(cases[i].bytes, &error), &error, cases[i].message);
        assert_null(checkpoint_from_image(cases[i].bytes, NULL));
    }
}

static void refuses_impossible_fields(void **state) {
    (void)state;
    const struct {
        const char *word; // the field lies `skip` bytes after this
        size_t skip, width;
        uint64_t value;
        const char *message;
    } cases[] = {
        {"GGUF", 4, 8, 1ULL << 62, "claims 4611686018427387904 tensors"},
        {"GGUF", 12, 8, 1000, "1000 keys"},
        {"GGUF", 20, 8, UINT64_MAX, "past the end"},
        {"architecture", 0, 4, 13, "unknown type 13"},
        {"alignment", 4, 4, 0, "power of two"},
        {"alignment", 4, 4, 24, "power of two"},
        {"tokens", 4, 4, GGUF_ARRAY, "array of arrays"},
        {"tokens", 8, 8, 1ULL << 61, "past the end"},
        {"types", 8, 8, 1ULL << 63, "past the end"},
        {"matr", 0, 1, 0, "zero byte"},
        {"matrix", 0, 4, 5, "5 dimensions"},
        {"matrix", 4, 8, 33, "impossible shape"},
        {"matrix", 12, 8, 1ULL << 59, "impossible shape"},
        {"matrix", 20, 4, 999, "unknown type 999"},
        {"matrix", 20, 4, 31, "Q4_0_4_4"},
        {"vector", 4, 8, 1ULL << 62, "impossible shape"},
        {"vector", 16, 8, 32, "'matrix' and 'vector' overlap"},
        {"vector", 16, 8, 68, "not aligned"},
        {"vector", 16, 8, 1ULL << 40, "cut short"},
        {"vector", 16, 8, UINT64_MAX - 31, "impossible offset"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text image = small_model();
        memcpy(image.data + after(&image, cases[i].word) + cases[i].skip, &cases[i].value, cases[i].width);
        gnl_error error;
        assert_refused(checkpoint_from_image(text_bytes(&image), &error), &error, cases[i].message);
        text_free(&image);
    }
}

static void refuses_duplicates(void **state) {
    (void)state;
    gnl_error error;
    gguf_writer writer = {0};
    gguf_add_bool(&writer, "flag", true);
    gguf_add_f32(&writer, "flag", 1);
    assert_refused(open_written(&writer, &error), &error, "'flag' appears twice");
    gguf_add_tensor(&writer, "w", "F32", SHAPE(1), NULL);
    gguf_add_tensor(&writer, "w", "F32", SHAPE(1), NULL);
    assert_refused(open_written(&writer, &error), &error, "'w' appears twice");
}

static void every_truncation_is_noticed(void **state) {
    (void)state;
    text image = small_model();
    size_t needed = image.length - 32 + sizeof bias; // the final padding does not matter
    for (size_t length = 4; length <= image.length; length++) {
        gnl_error error;
        checkpoint *source = checkpoint_from_image((span){image.data, length}, &error);
        if (length < needed)
            assert_refused(source, &error, "cut short");
        else
            assert_ok(source, error);
        checkpoint_free(source);
    }
    // A tokenizer needs no weights.
    memory_file cut = {"cut.gguf", {image.data, after(&image, "matrix")}};
    checkpoint *source = checkpoint_from_files(cut.name, false, &cut, 1, NULL);
    assert_non_null(source);
    assert_int_equal(checkpoint_meta(source, "tokens")->count, 3);
    checkpoint_free(source);
    text_free(&image);
}

typedef struct traffic {
    size_t reads, bytes;
} traffic;

// Serves `image` as the start of a file of 100 GB.
static checkpoint *open_huge(text *image, traffic *seen, gnl_error *error) {
    checkpoint *source = checkpoint_begin("huge.gguf", true, error);
    checkpoint_read read;
    while (checkpoint_wants(source, &read)) {
        assert_int_equal(read.offset, seen->bytes);
        seen->reads++;
        seen->bytes += read.bytes;
        while (image->length < seen->bytes)
            text_append(image, (char[4096]){0}, 4096);
        checkpoint_reply reply = {.file_bytes = 100000000000, .data = {image->data + read.offset, read.bytes}};
        if (!checkpoint_supply(source, &reply, error)) {
            checkpoint_free(source);
            return NULL;
        }
    }
    return source;
}

static void reads_grow_with_the_header_alone(void **state) {
    (void)state;
    enum { COUNT = 50000 };
    gguf_writer writer = {0};
    for (uint32_t i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "entry.%u", (unsigned)i);
        gguf_add_u32(&writer, name, i);
        gguf_add_tensor(&writer, name, "F32", SHAPE(1), NULL);
    }
    text image = gguf_image(&writer);
    traffic seen = {0};
    gnl_error error;
    checkpoint *source = open_huge(&image, &seen, &error);
    assert_ok(source, error);
    assert_true(seen.reads > 1 && seen.reads <= 8);
    assert_true(seen.bytes < 2 * checkpoint_tensor_at(source, 0)->offset);
    assert_int_equal(checkpoint_tensor_count(source), COUNT);
    assert_int_equal(checkpoint_meta(source, "entry.43210")->integer, 43210);
    assert_consistent(source, image.length);
    checkpoint_free(source);
    text_free(&image);
    gguf_writer_free(&writer);
}

static void a_corrupt_length_in_a_huge_file_is_not_fetched(void **state) {
    (void)state;
    text image = small_model();
    memcpy(image.data + after(&image, "tokens") + 8, &(uint64_t){1ULL << 30}, 8);
    traffic seen = {0};
    gnl_error error;
    assert_refused(open_huge(&image, &seen, &error), &error, "limit of 128 MiB");
    assert_int_equal(seen.reads, 1);
    text_free(&image);
}

static text shard(uint16_t index, uint16_t count, int32_t tensor_total, const char *tensor) {
    gguf_writer writer = {0};
    if (index == 0)
        gguf_add_string(&writer, "general.architecture", "llama");
    gguf_add_number(&writer, "split.no", GGUF_U16, &index);
    gguf_add_number(&writer, "split.count", GGUF_U16, &count);
    gguf_add_number(&writer, "split.tensors.count", GGUF_I32, &tensor_total);
    if (tensor)
        gguf_add_tensor(&writer, tensor, "F32", SHAPE(3), bias);
    text image = gguf_image(&writer);
    gguf_writer_free(&writer);
    return image;
}

static const char *const shard_names[] = {"m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"};

// Opens a set of three whose middle is `second`, which is freed. It is missing when empty.
static checkpoint *open_shards(size_t entry, bool weights, text second, gnl_error *error) {
    text first = shard(0, 3, 2, NULL);
    text third = shard(2, 3, 2, "c");
    memory_file files[] = {{shard_names[0], text_bytes(&first)},
                           {shard_names[2], text_bytes(&third)},
                           {shard_names[1], text_bytes(&second)}};
    checkpoint *source = checkpoint_from_files(shard_names[entry], weights, files, second.length ? 3 : 2, error);
    text_free(&first);
    text_free(&second);
    text_free(&third);
    return source;
}

static void any_shard_opens_the_model(void **state) {
    (void)state;
    for (size_t entry = 0; entry < 3; entry++) {
        gnl_error error;
        checkpoint *source = open_shards(entry, true, shard(1, 3, 2, "b"), &error);
        assert_ok(source, error);
        assert_int_equal(checkpoint_tensor_count(source), 2);
        assert_string_equal(checkpoint_find(source, "b")->file, shard_names[1]);
        assert_string_equal(checkpoint_find(source, "c")->file, shard_names[2]);
        assert_non_null(checkpoint_meta(source, "general.architecture"));
        checkpoint_free(source);
    }
    checkpoint *source = open_shards(2, false, (text){0}, NULL);
    assert_non_null(source);
    assert_non_null(checkpoint_meta(source, "general.architecture"));
    checkpoint_free(source);
}

static void a_wrong_shard_is_named(void **state) {
    (void)state;
    gnl_error error;
    assert_refused(open_shards(2, true, (text){0}, &error), &error, "m-00002-of-00003.gguf: shard 2");
    assert_refused(open_shards(0, true, shard(2, 3, 2, "b"), &error), &error,
                   "00002-of-00003.gguf: holds shard 3 of 3");
    assert_refused(open_shards(0, true, shard(1, 4, 2, "b"), &error), &error,
                   "00002-of-00003.gguf: holds shard 2 of 4");
    assert_refused(open_shards(0, true, shard(1, 3, 9, "b"), &error), &error,
                   "00002-of-00003.gguf: belongs to another");
    assert_refused(open_shards(0, true, small_model(), &error), &error, "00002-of-00003.gguf: holds shard 1 of 1");
    assert_refused(open_shards(0, true, shard(1, 3, 2, NULL), &error), &error, "1 tensors instead of 2");
    assert_refused(open_shards(0, true, shard(1, 3, 2, "c"), &error), &error, "'c' appears twice");
}

static void keys_outrank_the_name(void **state) {
    (void)state;
    gnl_error error;
    text merged = shard(0, 0, 1, "a");
    checkpoint *source =
        checkpoint_from_files(shard_names[0], true, &(memory_file){shard_names[0], text_bytes(&merged)}, 1, &error);
    assert_ok(source, error);
    text renamed = shard(0, 3, 2, "a");
    assert_refused(checkpoint_from_image(text_bytes(&renamed), &error), &error, "NAME-00001-of-00003.gguf");
    checkpoint_free(source);
    text_free(&merged);
    text_free(&renamed);
}

static void fuzz(void **state) {
    (void)state;
    text seeds[] = {small_model(), shard(1, 3, 2, "b")};
    uint64_t random = 1;
    size_t opened = 0;
    size_t rounds = fuzz_rounds(20000);
    for (size_t round = 0; round < rounds; round++) {
        bool sharded = round % 4 == 3;
        text image = fuzz_mutate(&random, text_bytes(&seeds[sharded]), NULL);
        size_t largest = sharded ? MAX(image.length, seeds[1].length) : image.length;
        gnl_error error = {0};
        checkpoint *source = sharded ? open_shards(round % 3, round % 5 != 0, image, &error)
                                     : checkpoint_from_image(text_bytes(&image), &error);
        if (source)
            assert_consistent(source, largest);
        else
            assert_refused(source, &error, ".gguf: ");
        opened += source != NULL;
        checkpoint_free(source);
        if (!sharded)
            text_free(&image);
    }
    assert_true(opened >= rounds / 100);
    text_free(&seeds[0]);
    text_free(&seeds[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_tensors_and_arrays),
        cmocka_unit_test(reads_every_kind_of_number),
        cmocka_unit_test(honours_alignment),
        cmocka_unit_test(names_what_a_file_is_instead),
        cmocka_unit_test(refuses_impossible_fields),
        cmocka_unit_test(refuses_duplicates),
        cmocka_unit_test(every_truncation_is_noticed),
        cmocka_unit_test(reads_grow_with_the_header_alone),
        cmocka_unit_test(a_corrupt_length_in_a_huge_file_is_not_fetched),
        cmocka_unit_test(any_shard_opens_the_model),
        cmocka_unit_test(a_wrong_shard_is_named),
        cmocka_unit_test(keys_outrank_the_name),
        cmocka_unit_test(fuzz),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
