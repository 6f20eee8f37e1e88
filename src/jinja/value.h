// Python's values, as far as templates see them. All but namespaces and generators are immutable.
#pragma once

#include "base/numbers.h"
#include "jinja/context.h"

typedef enum value_kind {
    VALUE_MISSING,   // an argument that was left out, or a key that is not there; templates never see it
    VALUE_UNDEFINED, // a string view of the name that was not found
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_VIEW,      // a list that dict.items(), keys() or values() made
    VALUE_RANGE,     // `length` integers from `integer` on, `stride` apart
    VALUE_GENERATOR, // a list of one item: the list of what it has not yielded yet
    VALUE_METHOD,    // a list of the receiver and the method's name
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_FUNCTION,
    VALUE_MACRO, // `node`, defined in the scope numbered `offset`
    VALUE_LOOP,  // the loop of the scope numbered `offset`
} value_kind;

// The items of lists, or the bytes of strings followed by as many provenance flags. Values are views of a store.
// Only [first, last) is in use, so a view that touches either end can grow there without a copy.
typedef struct store {
    uint32_t first, last, capacity;
    uint64_t data[];
} store;

typedef struct value {
    uint8_t kind;
    bool untrusted; // of scalars and of a container's punctuation; strings have a flag for each byte instead
    bool markup;    // a string that went through `safe` or `escape`
    uint32_t length;
    union {
        uint32_t offset;
        int32_t stride;
    };
    union {
        int64_t integer;
        double real;
        store *store; // may be NULL when the length is 0
        struct dict *dict;
        const struct builtin *builtin;
        const struct node *node;
    };
} value;

typedef struct dict_entry {
    value key, item;
} dict_entry;

// In insertion order. A hash table of 2 * capacity slots follows the entries.
typedef struct dict {
    uint32_t count, capacity;
    dict_entry *entries;
} dict;

#define MISSING ((value){.kind = VALUE_MISSING})
#define UNDEFINED ((value){.kind = VALUE_UNDEFINED})
#define NONE ((value){.kind = VALUE_NONE})
#define EMPTY_STRING ((value){.kind = VALUE_STRING})
#define EMPTY_LIST ((value){.kind = VALUE_LIST})
#define EMPTY_DICT ((value){.kind = VALUE_DICT})

// For `return RAISE(j, "cause");` where Python raises too, and UNSUPPORTED where it does not.
#define RAISE(j, ...) (jinja_fail(j, GNL_ERROR_ARGUMENT, __VA_ARGS__), UNDEFINED)
#define UNSUPPORTED(j, ...) (jinja_fail(j, GNL_ERROR_UNSUPPORTED, __VA_ARGS__), UNDEFINED)

static inline value value_bool(bool truth) {
    return (value){.kind = VALUE_BOOL, .integer = truth};
}

static inline value value_int(int64_t integer) {
    return (value){.kind = VALUE_INT, .integer = integer};
}

static inline value value_float(double real) {
    return (value){.kind = VALUE_FLOAT, .real = real};
}

static inline value value_as(value_kind kind, value v) {
    v.kind = (uint8_t)kind;
    return v;
}

static inline value value_flagged(value v, bool untrusted) {
    v.untrusted = untrusted;
    return v;
}

static inline value value_or(value v, value fallback) {
    return v.kind == VALUE_MISSING ? fallback : v;
}

// An optional argument that is neither left out nor none.
static inline bool value_given(value v) {
    return v.kind != VALUE_MISSING && v.kind != VALUE_NONE;
}

static inline bool value_is_int(value v) {
    return v.kind == VALUE_INT || v.kind == VALUE_BOOL;
}

static inline bool value_is_number(value v) {
    return value_is_int(v) || v.kind == VALUE_FLOAT;
}

static inline bool value_is_array(value v) {
    return v.kind == VALUE_LIST || v.kind == VALUE_TUPLE;
}

static inline double value_real(value number) {
    return number.kind == VALUE_FLOAT ? number.real : (double)number.integer;
}

// Part of a string, in bytes, or of a list.
static inline value value_part(value v, size_t start, size_t end) {
    v.offset += (uint32_t)start;
    v.length = (uint32_t)(end - start);
    return v;
}

// Of anything kept as a list, or of a range.
static inline value list_at(value list, size_t index) {
    if (list.kind == VALUE_RANGE)
        return value_int(list.integer + ((int64_t)index * list.stride));
    return ((const value *)list.store->data)[list.offset + index];
}

static inline uint32_t dict_count(value v) {
    return v.dict ? v.dict->count : 0;
}

const char *value_type_name(value v);
// Fails because `action` does not apply to the value, or because the value is undefined.
value value_reject(jinja *j, value v, const char *action);
int64_t value_to_int(jinja *j, value v);
bool value_truth(value v);
bool value_equal(jinja *j, value a, value b);
// Negative, zero or positive; NaN when a float is.
double value_order(jinja *j, value a, value b);
bool value_iterable(value v);
// What a loop over the value visits, for list_at. Uses a generator up.
value value_items(jinja *j, value v);
value value_generator(jinja *j, value list);
// Makes a generator yield again those of its `items` that were not used.
void generator_give_back(value generator, value items, uint32_t used);

// An uninitialized string or list of exactly this length; an empty one after a failure.
value value_allocate(jinja *j, value_kind kind, uint64_t length);
// Of two strings or two lists. Repeated growth at either end takes linear time.
value value_concat(jinja *j, value a, value b);
void list_push(jinja *j, value *list, value item);
value list_pair(jinja *j, value first, value second);

bool value_hashable(jinja *j, value v);
value dict_with_room(jinja *j, size_t count);
// MISSING when the key is not there.
value dict_get(jinja *j, value table, value key);
// Only for a namespace, or a dict that is still being built.
void dict_put(jinja *j, value *table, value key, value item);
value dict_pairs(jinja *j, value table);
value namespace_create(jinja *j);

// Frees what was allocated after `boundary`, unless an older namespace leads to it.
void value_collect(jinja *j, const allocation *boundary);
