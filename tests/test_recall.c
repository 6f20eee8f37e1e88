// The server's store of records, against a plain list in the order of their use.
#define _DEFAULT_SOURCE
#include "server/recall.h"
#include "support/testing.h"

enum { IDS = 12, ROOM = 5, RECORD_BYTES = 10000 };

typedef struct used_ids {
    uint32_t items[ROOM]; // the most recent first
    size_t count;
} used_ids;

// Moves an id to the front. False if it was not there, and then it joins only if it `is_new`.
static bool use(used_ids *list, uint32_t id, bool is_new) {
    size_t at = 0;
    while (at < list->count && list->items[at] != id)
        at++;
    bool found = at < list->count;
    if (!found && !is_new)
        return false;
    list->count += !found && list->count < ROOM;
    memmove(list->items + 1, list->items, (found ? at : list->count - 1) * sizeof *list->items);
    list->items[0] = id;
    return found;
}

static void keep(recall *store, uint32_t id) {
    text record = {0};
    text_printf(&record, "id%u%c%*u%c", id, '\0', RECORD_BYTES, id, '\0');
    recall_keep(store, (span){record.data, record.length});
    text_free(&record);
}

// The body names it twice, and another only within longer strings.
static bool is_attached(recall *store, uint32_t id) {
    text body = {0};
    text_printf(&body, "{\"a\\\\\": [\"id%u\", \"\\\"id%u\\\"\", \"id%u \", \"id%u\", \"cut\\", id, id + 1, id + 1, id);
    size_t length = body.length;
    recall_attach(store, &body);
    assert_int_equal(strlen(body.data), length);
    json_t *attached = json_loads(body.data + length + 1, JSON_REJECT_DUPLICATES, NULL);
    assert_true(json_is_object(attached));
    size_t count = json_object_size(attached);
    assert_true(count == 0 ||
                (count == 1 && json_integer_value(json_object_iter_value(json_object_iter(attached))) == id));
    json_decref(attached);
    text_free(&body);
    return count;
}

static void the_least_recently_used_make_room(void **state) {
    (void)state;
    recall store;
    used_ids expected = {0};
    uint64_t seed = 1;
    assert_true(recall_open(&store, ROOM * RECORD_BYTES + RECORD_BYTES / 2));
    for (int round = 0; round < 1000; round++) {
        uint32_t id = random_below(&seed, IDS);
        if (random_below(&seed, 2)) {
            keep(&store, id);
            use(&expected, id, true);
        } else {
            assert_int_equal(is_attached(&store, id), use(&expected, id, false));
        }
        assert_true(store.bytes <= store.most_bytes);
    }
    recall_close(&store);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_recently_used_make_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
