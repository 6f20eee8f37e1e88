// The cache of encoded pictures, and the digests that it knows them by.
#include "base/numbers.h"
#include "session/view_cache.h"
#include "support/testing.h"

#include <stdio.h>

static void digests_are_blake2b(void **state) {
    (void)state;
    // From Python's hashlib, for the bytes 0, 1, 2 and so on.
    static const struct {
        size_t length;
        const char *digest;
    } cases[] = {
        {0, "0e5751c026e543b2e8ab2eb06099daa1d1e5df47778f7787faab45cdf12fe3a8"},
        {128, "c3582f71ebb2be66fa5dd750f80baae97554f3b015663c8be377cfcb2488c1d1"},
        {129, "f7f3c46ba2564ff4c4c162da1f5b605f9f1c4aa6a20652a9f9a337c1a2f5b9c9"},
        {300, "3a486e3fe3ee414853000269ac020030aeef748cb05cd62ba85939ec298ef25c"},
    };
    uint8_t bytes[300];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t digest[DIGEST_WORDS];
        digest_of(bytes, cases[i].length, digest);
        char spelled[2 * sizeof digest + 1];
        for (size_t b = 0; b < sizeof spelled / 2; b++)
            snprintf(spelled + 2 * b, 3, "%02x", ((const uint8_t *)digest)[b]);
        assert_string_equal(spelled, cases[i].digest);
    }
}

static cached_view *add(view_cache *cache, uint64_t number, uint64_t bytes) {
    cached_view *view = view_cache_add(cache, &(view_key){.digest = {number}}, bytes / sizeof(float), NULL);
    assert_non_null(view);
    view->ready = true;
    view->needed = false;
    view_cache_trim(cache);
    return view;
}

static bool has(view_cache *cache, uint64_t number) {
    return view_cache_find(cache, &(view_key){.digest = {number}}) != NULL;
}

static void the_least_recently_used_go_first(void **state) {
    (void)state;
    view_cache cache = {0};
    for (uint64_t number = 0; number < 4; number++)
        add(&cache, number, VIEW_CACHE_MIB * MIB / 4)->needed = number == 1;
    assert_true(has(&cache, 0));
    add(&cache, 4, VIEW_CACHE_MIB * MIB / 2);
    assert_true(has(&cache, 0) && has(&cache, 1) && !has(&cache, 2) && has(&cache, 3) && has(&cache, 4));
    add(&cache, 5, (VIEW_CACHE_MIB + 1) * MIB);
    assert_true(!has(&cache, 0) && has(&cache, 1) && !has(&cache, 4) && has(&cache, 5));
    view_cache_free(&cache);
    for (uint64_t number = 0; number <= VIEW_CACHE_VIEWS; number++)
        add(&cache, number, 4);
    assert_true(!has(&cache, 0) && has(&cache, 1));
    view_cache_free(&cache);
}

static void every_part_of_a_key_counts(void **state) {
    (void)state;
    const view_key keys[] = {{.width = 1}, {.height = 1}, {.space = 1}, {.owner = 1}, {.digest[3] = 1}};
    view_cache cache = {0};
    add(&cache, 0, 4);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_null(view_cache_find(&cache, &keys[i]));
    view_cache_free(&cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digests_are_blake2b),
        cmocka_unit_test(the_least_recently_used_go_first),
        cmocka_unit_test(every_part_of_a_key_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
