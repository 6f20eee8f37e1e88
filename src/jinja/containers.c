// How strings, lists and dicts are kept in the heap, and how their garbage is found.
#include "jinja/strings.h"

enum { SMALL_DICT = 8 }; // searched without hashing

static value allocate_with_margin(jinja *j, value_kind kind, uint64_t length, uint64_t margin) {
    value made = {.kind = (uint8_t)kind};
    if (!length || (kind == VALUE_STRING && !string_fits(j, length)))
        return made;
    uint64_t capacity = length + (2 * margin);
    made.store = jinja_alloc(j, sizeof(store) + (capacity * (kind == VALUE_STRING ? 2 : sizeof(value))));
    if (!made.store)
        return made;
    made.offset = (uint32_t)margin;
    made.length = (uint32_t)length;
    *made.store = (store){.first = made.offset, .last = made.offset + made.length, .capacity = (uint32_t)capacity};
    return made;
}

value value_allocate(jinja *j, value_kind kind, uint64_t length) {
    return allocate_with_margin(j, kind, length, 0);
}

static void copy_into(jinja *j, store *target, uint32_t at, value source) {
    if (source.kind == VALUE_STRING) {
        jinja_spend(j, source.length / 16);
        memcpy((char *)target->data + at, string_span(source).data, source.length);
        memcpy((char *)target->data + target->capacity + at, string_flags(source), source.length);
    } else if (source.length) {
        jinja_spend(j, source.length / 4);
        memcpy((value *)target->data + at, (value *)source.store->data + source.offset, source.length * sizeof(value));
    }
}

static bool can_append(value v, uint32_t extra) {
    return v.length && v.offset + v.length == v.store->last && extra <= v.store->capacity - v.store->last;
}

value value_concat(jinja *j, value a, value b) {
    if (!a.length || !b.length)
        return a.length ? a : b;
    uint32_t length = a.length + b.length;
    value joined = a;
    if (can_append(a, b.length)) {
        copy_into(j, a.store, a.store->last, b);
        a.store->last += b.length;
    } else if (b.offset == b.store->first && a.length <= b.store->first) {
        joined = b;
        joined.offset = b.store->first -= a.length;
        copy_into(j, b.store, joined.offset, a);
    } else {
        joined = allocate_with_margin(j, a.kind, length, length / 4);
        if (!joined.store)
            return joined;
        copy_into(j, joined.store, joined.offset, a);
        copy_into(j, joined.store, joined.offset + a.length, b);
    }
    joined.length = length;
    if (a.kind == VALUE_STRING)
        string_fits(j, length);
    return joined;
}

void list_push(jinja *j, value *list, value item) {
    if (!jinja_spend(j, 1))
        return;
    if (!can_append(*list, 1)) {
        value grown = value_allocate(j, VALUE_LIST, (uint64_t)list->length + (list->length / 2) + 2);
        if (!grown.store)
            return;
        copy_into(j, grown.store, 0, *list);
        grown.store->last = list->length;
        list->store = grown.store;
        list->offset = 0;
    }
    ((value *)list->store->data)[list->store->last++] = item;
    list->length++;
}

value list_pair(jinja *j, value first, value second) {
    value pair = value_as(VALUE_TUPLE, EMPTY_LIST);
    list_push(j, &pair, first);
    list_push(j, &pair, second);
    return pair;
}

static uint32_t hash_key(jinja *j, value key) {
    if (key.kind == VALUE_STRING)
        return jinja_spend(j, key.length / 4) ? (uint32_t)span_hash(string_span(key)) : 0;
    double number = value_is_number(key) ? value_real(key) + 0.0 : 0; // adding zero turns -0.0 into 0.0
    return (uint32_t)span_hash((span){(const char *)&number, sizeof number});
}

// The slot that holds the key's position plus one, or the empty slot where that belongs.
static uint32_t *find_slot(jinja *j, const dict *table, value key) {
    uint32_t *slots = (uint32_t *)(table->entries + table->capacity);
    uint32_t mask = (2 * table->capacity) - 1;
    uint32_t at = hash_key(j, key) & mask;
    while (slots[at] && !j->failed && !value_equal(j, table->entries[slots[at] - 1].key, key))
        at = (at + 1) & mask;
    return &slots[at];
}

bool value_hashable(jinja *j, value v) {
    bool hashable = v.kind != VALUE_LIST && v.kind != VALUE_DICT;
    if (v.kind == VALUE_TUPLE && jinja_enter(j)) {
        for (uint32_t i = 0; hashable && i < v.length && jinja_spend(j, 1); i++)
            hashable = value_hashable(j, list_at(v, i));
        jinja_leave(j);
    }
    return hashable;
}

static dict_entry *find_entry(jinja *j, const dict *table, value key) {
    if (!value_hashable(j, key))
        value_reject(j, key, "use as a key");
    if (!table || !table->entries)
        return NULL;
    if (table->capacity > SMALL_DICT) {
        uint32_t position = *find_slot(j, table, key);
        return position ? &table->entries[position - 1] : NULL;
    }
    // Templates that compare each message with every other spend their time here. Most keys differ in length.
    for (uint32_t i = 0; i < table->count; i++)
        if ((key.kind != VALUE_STRING || table->entries[i].key.length == key.length) &&
            value_equal(j, table->entries[i].key, key))
            return &table->entries[i];
    return NULL;
}

value dict_get(jinja *j, value table, value key) {
    const dict_entry *entry = find_entry(j, table.dict, key);
    return entry ? entry->item : MISSING;
}

static bool grow_dict(jinja *j, dict *table, uint32_t count) {
    uint32_t capacity = power_of_two_above(MAX(count, 2));
    dict_entry *entries = jinja_alloc(j, (uint64_t)capacity * (sizeof(dict_entry) + (2 * sizeof(uint32_t))));
    if (!entries)
        return false;
    if (table->entries)
        memcpy(entries, table->entries, table->count * sizeof *entries);
    memset(entries + capacity, 0, sizeof(uint32_t) * 2 * capacity);
    table->entries = entries;
    table->capacity = capacity;
    for (uint32_t i = 0; capacity > SMALL_DICT && i < table->count; i++)
        *find_slot(j, table, entries[i].key) = i + 1;
    return true;
}

static dict *create_dict(jinja *j) {
    dict *table = jinja_alloc(j, sizeof *table);
    if (table)
        *table = (dict){0};
    return table;
}

value dict_with_room(jinja *j, size_t count) {
    value made = {.kind = VALUE_DICT, .dict = count ? create_dict(j) : NULL};
    if (made.dict)
        grow_dict(j, made.dict, (uint32_t)count);
    return made;
}

void dict_put(jinja *j, value *table, value key, value item) {
    if (!table->dict)
        table->dict = create_dict(j);
    dict *target = table->dict;
    dict_entry *entry = find_entry(j, target, key);
    if (entry) {
        entry->item = item;
    } else if (target &&
               ((target->entries && target->count < target->capacity) || grow_dict(j, target, target->count + 1))) {
        if (target->capacity > SMALL_DICT)
            *find_slot(j, target, key) = target->count + 1;
        target->entries[target->count++] = (dict_entry){key, item};
    }
}

value dict_pairs(jinja *j, value table) {
    value pairs = EMPTY_LIST;
    for (uint32_t i = 0; i < dict_count(table); i++)
        list_push(j, &pairs, list_pair(j, table.dict->entries[i].key, table.dict->entries[i].item));
    return pairs;
}

value namespace_create(jinja *j) {
    dict *table = create_dict(j);
    if (table)
        allocation_of(table)->is_namespace = true;
    return (value){.kind = VALUE_NAMESPACE, .dict = table};
}

// False when this collection has been there already.
static bool mark(const jinja *j, void *data) {
    if (!data || allocation_of(data)->seen == j->collections)
        return false;
    allocation_of(data)->seen = j->collections;
    return true;
}

static void mark_value(jinja *j, value v) {
    if (!jinja_enter(j))
        return;
    if (v.kind == VALUE_STRING || v.kind == VALUE_UNDEFINED) {
        mark(j, v.store);
    } else if (v.kind >= VALUE_LIST && v.kind <= VALUE_METHOD && v.kind != VALUE_RANGE) {
        mark(j, v.store);
        for (uint32_t i = 0; i < v.length && !j->failed; i++) // even if seen, since views of a store differ
            mark_value(j, list_at(v, i));
    } else if ((v.kind == VALUE_DICT || v.kind == VALUE_NAMESPACE) && mark(j, v.dict)) {
        mark(j, v.dict->entries);
        for (uint32_t i = 0; i < v.dict->count; i++) {
            mark_value(j, v.dict->entries[i].key);
            mark_value(j, v.dict->entries[i].item);
        }
    }
    jinja_leave(j);
}

void value_collect(jinja *j, const allocation *boundary) {
    j->collections++;
    bool old = false;
    for (allocation *at = j->newest; at && jinja_spend(j, 1); at = at->older) {
        old = old || at == boundary;
        if (old && at->is_namespace)
            mark_value(j, (value){.kind = VALUE_NAMESPACE, .dict = (dict *)at->data});
    }
    if (!j->failed)
        jinja_sweep(j, boundary);
}
