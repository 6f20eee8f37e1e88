// The headers of picture files under random damage, and the choice of an mmproj file. Decoding and resizing are held to
// Pillow in oracle/test_picture_views.py.
#include "base/numbers.h"
#include "formats/mmproj.h"
#include "gunnel/text.h"
#include "pictures/address.h"
#include "pictures/file.h"
#include "support/fuzz.h"
#include "support/testing.h"

#include <stdlib.h>

// Each is 5 x 3 pixels as stored, with an EXIF orientation of 6.
static const char *const addresses[] = {
    "data:;base64,/9j/4AAQSkZJRgABAQAAAQABAAD/4QA4RXhpZgAATU0AKgAAAAgAAgEPAAIAAAAJAAAAJgESAAMAAAABAAYAAAAAAABBIGNhbWV"
    "yYQAA/9sAQwAIBgYHBgUIBwcHCQkICgwUDQwLCwwZEhMPFB0aHx4dGhwcICQuJyAiLCMcHCg3KSwwMTQ0NB8nOT04MjwuMzQy/8IACwgAAwAFAQE"
    "RAP/EABQAAQAAAAAAAAAAAAAAAAAAAAX/2gAIAQEAAAABa//EABUQAQEAAAAAAAAAAAAAAAAAAAQz/9oACAEBAAEFAhy//8QAFhAAAwAAAAAAAAA"
    "AAAAAAAAAAAFx/9oACAEBAAY/AnT/xAAXEAADAQAAAAAAAAAAAAAAAAAAAWHw/9oACAEBAAE/IcsR/9oACAEBAAAAEP8A/8QAFRABAQAAAAAAAAA"
    "AAAAAAAAAAKH/2gAIAQEAAT8Qpj//2Q==",
    "data:;base64,iVBORw0KGgoAAAANSUhEUgAAAAUAAAADCAIAAADUVFKvAAAAMGVYSWZNTQAqAAAACAACAQ8AAgAAAAkAAAAmARIAAwAAAAEABgA"
    "AAAAAAEEgY2FtZXJhAAAXY3rHAAAAHUlEQVR4nGOMbzrEwMDAwMBQ5avJwMDAxIAK0PkAbqgCmXktl/kAAAAASUVORK5CYII=",
    "data:;base64,UklGRmwAAABXRUJQVlA4WAoAAAAIAAAABAAAAgAAVlA4TBYAAAAvBIAAAA/w2ecbZv96ff7jAT2I6H8ARVhJRjAAAABNTQAqAAA"
    "ACAACAQ8AAgAAAAkAAAAmARIAAwAAAAEABgAAAAAAAEEgY2FtZXJhAAA=",
};

static void damaged_files_are_refused_or_read_within_their_bytes(void **state) {
    (void)state;
    static const char *const words[] = {"Exif", "eXIf", "EXIF", "VP8X", "VP8L", "\xff\xc2", "\xff\xe1", "MM", NULL};
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        text original = {0};
        gnl_error error = {0};
        size_t decoded = 0, rounds = fuzz_rounds(3000);
        assert_ok(address_read(span_of(addresses[i]), &original, &error), error);
        for (size_t round = 0; round < rounds; round++) {
            text changed = round ? fuzz_mutate(&seed, (span){original.data, original.length}, words) : (text){0};
            const text *bytes = round ? &changed : &original;
            picture_file file;
            bitmap picture = {0};
            bool opened = picture_file_open(&file, (span){bytes->data, bytes->length}, &error);
            if (opened && file.exif.data)
                assert_true(file.exif.data >= bytes->data &&
                            file.exif.data + file.exif.length <= bytes->data + bytes->length);
            if (opened && extent_area(file.stored) < 10000 && picture_file_read(&file, &picture, &error)) {
                assert_int_equal(picture.size.width, round ? picture_file_upright(&file).width : 3);
                assert_int_equal(picture.size.height, round ? picture_file_upright(&file).height : 5);
                decoded++;
            } else {
                assert_true(round > 0);
            }
            if (opened)
                assert_uint_in_range(extent_area(file.stored), 1, GNL_MAX_PICTURE_PIXELS);
            free(picture.pixels);
            text_free(&changed);
        }
        assert_uint_in_range(decoded, 1, MAX(rounds, 2) - 1);
        text_free(&original);
    }
}

static void a_model_gets_its_own_mmproj_or_none(void **state) {
    (void)state;
    static const struct {
        const char *model, *chosen, *others[3];
    } cases[] = {
        {"a-4b-Q4_K_M.gguf", "mmproj-F16.gguf", {"mmproj-BF16.gguf", "mmproj-F32.gguf", "a-4b-UD-Q2_K_XL.gguf"}},
        {"a-4b-Q4_K_M.gguf", "mmproj-model-f16.gguf", {"a-4b-f16.gguf", "imatrix.gguf", "mtp-a-4b.gguf"}},
        {"a-4b-it-q4_0.gguf", "mmproj-model-f16-4B.gguf", {"mmproj-model-f16-12B.gguf"}},
        {"maker_A-4B-IQ4_XS.gguf", "mmproj-maker_a-4b-bf16.gguf", {"mmproj-f16.gguf", "mmproj-maker_A-4B-Q8_0.gguf"}},
        {"A-3.5-Think.Q4_0.gguf", "A-3.5-Think.mmproj-Q8_0.gguf", {"A-3.5.mmproj-f16.gguf", "b.gguf"}},
        {"m/UD-Q4_K_XL/a-UD-Q4_K_XL-00001-of-00002.gguf", "m/MMPROJ-F16.GGUF", {"mmproj-F16.gguf"}},
        {"a-4b-Think-Q4_0.gguf", NULL, {"mmproj-a-4b-Instruct-f16.gguf", "mmproj-b-f16.gguf"}},
        {"a-4b-Q4_0.gguf", NULL, {"mmproj-F16.gguf", "b-4b-Q4_0.gguf"}},
        {"m/a/a.gguf", NULL, {"m/mmproj-F16.gguf", "m/a/._mmproj-F16.gguf", "m/a/mmproj-F16.gguf.part"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *others = cases[i].others;
        json_t *files = json_pack("[s s* s* s* s*]", cases[i].model, others[0], cases[i].chosen, others[1], others[2]);
        const char *chosen = mmproj_choose(cases[i].model, files);
        assert_string_equal(chosen ? chosen : "none", cases[i].chosen ? cases[i].chosen : "none");
        json_decref(files);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_files_are_refused_or_read_within_their_bytes),
        cmocka_unit_test(a_model_gets_its_own_mmproj_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
