#include "gpu/ranking.h"

#include "base/numbers.h"
#include "gpu/words.h"

// ---- Which adapters are one card ----

// Back ends decorate a card's name: "Mesa X (driver)", "X/PCIe/SSE2".
static span name_stem(const char *name) {
    const char *details = strstr(name, " (");
    size_t length = strcspn(name, "/");
    return (span){name, details ? MIN(length, (size_t)(details - name)) : length};
}

static bool same_model(const gnl_adapter *a, const gnl_adapter *b) {
    if ((a->id.type == GNL_DEVICE_CPU) != (b->id.type == GNL_DEVICE_CPU))
        return false;
    if (a->device_id && b->device_id)
        return a->vendor_id == b->vendor_id && a->device_id == b->device_id;
    span first = name_stem(a->name);
    span second = name_stem(b->name);
    size_t common = MIN(first.length, second.length);
    return common > 0 && words_equal((span){first.data + first.length - common, common},
                                     (span){second.data + second.length - common, common});
}

// A driver lists each card once, so the same model twice from one driver is two cards.
static bool fits_card(const candidate *placed, size_t count, uint32_t card, const gnl_adapter *adapter) {
    bool fits = false;
    for (size_t i = 0; i < count; i++) {
        const gnl_adapter *member = &placed[i].adapter;
        if (member->card != card)
            continue;
        bool same_driver = member->backend == adapter->backend && strcmp(member->driver, adapter->driver) == 0;
        if (same_driver && adapter->id.type != GNL_DEVICE_CPU)
            return false;
        fits = fits || same_model(member, adapter);
    }
    return fits;
}

static uint32_t find_cards(candidate *candidates, size_t count) {
    uint32_t cards = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t card = 0;
        while (card < cards && !fits_card(candidates, i, card, &candidates[i].adapter))
            card++;
        candidates[i].adapter.card = card;
        cards = MAX(cards, card + 1);
    }
    return cards;
}

// ---- Order ----

enum { CRITERIA = 9 };

// Compared in order; more is better.
typedef struct score {
    int64_t values[CRITERIA];
} score;

typedef score scorer(const candidate *);

static int64_t backend_health(const gnl_adapter *adapter) {
    return adapter->backend == GNL_BACKEND_GL ? 0 : 2 - adapter->fxc;
}

// The first dotted number in the driver's description, as one number.
static int64_t driver_version(const gnl_adapter *adapter) {
    span words = span_of(adapter->driver + strcspn(adapter->driver, "0123456789"));
    int64_t version = 0;
    for (int i = 0; i < 3; i++) {
        uint64_t part = 0;
        if (words_take_number(&words, &part))
            words_take(&words, ".");
        version = (version << 16) + (int64_t)MIN(part, UINT16_MAX);
    }
    return version;
}

static score score_listing(const candidate *entry) {
    return (score){{-(int64_t)entry->listed}};
}

static score score_within_card(const candidate *entry) {
    const gnl_adapter *adapter = &entry->adapter;
    return (score){{backend_health(adapter), adapter->features.f16, adapter->features.subgroups,
                    -(int64_t)adapter->backend, driver_version(adapter), -(int64_t)entry->listed}};
}

static score score_card(const candidate *best) {
    const gnl_adapter *adapter = &best->adapter;
    const gnl_features *features = &adapter->features;
    return (score){{-(int64_t)adapter->id.type, features->f16, backend_health(adapter), features->subgroups,
                    (int64_t)features->max_binding_bytes, (int64_t)MIN(features->max_buffer_bytes, INT64_MAX),
                    (int64_t)features->max_workgroup_bytes, -(int64_t)adapter->backend, -(int64_t)best->listed}};
}

// One per value of score_card.
static const char *const card_reasons[CRITERIA] = {
    "its type ranks highest: discrete, then integrated, virtual and CPU",
    "it has shader-f16, which the next card of its type lacks",
    "the next card of its type has only a slow back end",
    "it has subgroups, which the next card of its type lacks",
    "it allows larger bindings than the next card of its type",
    "it allows larger buffers than the next card of its type",
    "it has more workgroup memory than the next card of its type",
    "its back end ranks above that of the next card of its type",
    "it is listed first among equal cards",
};

static size_t first_difference(score a, score b) {
    size_t i = 0;
    while (i < CRITERIA - 1 && a.values[i] == b.values[i])
        i++;
    return i;
}

static bool beats(scorer *rate, const candidate *a, const candidate *b) {
    score first = rate(a);
    score second = rate(b);
    size_t i = first_difference(first, second);
    return first.values[i] > second.values[i];
}

static score score_place(const candidate *entry) {
    return (score){{-(int64_t)entry->adapter.card}};
}

// Stable, which qsort is not.
static void sort_by(scorer *rate, candidate *candidates, size_t count) {
    for (size_t i = 1; i < count; i++) {
        candidate moving = candidates[i];
        size_t to = i;
        for (; to > 0 && beats(rate, &moving, &candidates[to - 1]); to--)
            candidates[to] = candidates[to - 1];
        candidates[to] = moving;
    }
}

void ranking_sort(candidate *candidates, size_t count) {
    sort_by(score_listing, candidates, count);
    uint32_t cards = find_cards(candidates, count);
    sort_by(score_within_card, candidates, count);

    size_t best[MAX_ADAPTERS] = {0}; // a card is judged by its best adapter
    for (size_t i = count; i-- > 0;)
        best[candidates[i].adapter.card] = i;
    uint32_t places[MAX_ADAPTERS] = {0};
    gnl_device_id ids[MAX_ADAPTERS] = {0};
    for (uint32_t card = 0; card < cards; card++) {
        ids[card].type = candidates[best[card]].adapter.id.type;
        for (uint32_t other = 0; other < cards; other++) {
            bool ahead = beats(score_card, &candidates[best[other]], &candidates[best[card]]);
            places[card] += ahead;
            ids[card].index += ahead && candidates[best[other]].adapter.id.type == ids[card].type;
        }
    }
    for (size_t i = 0; i < count; i++) {
        gnl_adapter *adapter = &candidates[i].adapter;
        adapter->id = ids[adapter->card];
        adapter->card = places[adapter->card];
    }
    sort_by(score_place, candidates, count);
}

// ---- Choice ----

candidate *ranking_pick(candidate *candidates, size_t count, const device_spec *spec) {
    candidate *first = NULL;
    for (size_t i = 0; i < count; i++) {
        candidate *entry = &candidates[i];
        if (entry->failed || !spec_matches(spec, &entry->adapter))
            continue;
        if (spec->kind != SPEC_LOW_POWER || entry->adapter.id.type == GNL_DEVICE_INTEGRATED)
            return entry;
        first = first ? first : entry;
    }
    return first;
}

const char *ranking_reason(const candidate *candidates, size_t count, const device_spec *spec,
                           const candidate *picked) {
    if (spec->kind == SPEC_LOW_POWER)
        return picked->adapter.id.type == GNL_DEVICE_INTEGRATED ? "low-power asks for an integrated GPU"
                                                                : "there is no integrated GPU for low-power to prefer";
    if (spec->kind != SPEC_DEFAULT || spec->backend != GNL_BACKEND_ANY)
        return "it is the best match for the device that was asked for";
    for (const candidate *next = picked; next < candidates + count; next++)
        if (next->adapter.card != picked->adapter.card)
            return card_reasons[first_difference(score_card(picked), score_card(next))];
    return picked->adapter.id.type == GNL_DEVICE_CPU ? "no GPU was found" : "it is the only device";
}

bool ranking_needs_gl(const device_spec *spec, const candidate *picked) {
    if (!picked)
        return true;
    // OpenGL never calls a card discrete, and within a type it ranks last. So its cards can only displace those of
    // a lower type, in the default order and in the numbering.
    bool by_rank = spec->kind == SPEC_DEFAULT || spec->kind == SPEC_LOW_POWER || spec->kind == SPEC_CARD;
    return by_rank && picked->adapter.id.type > GNL_DEVICE_INTEGRATED;
}

void ranking_no_match(const candidate *candidates, size_t count, const device_spec *spec, gnl_error *error) {
    if (count == 0) {
        error_set(error, GNL_ERROR_DEVICE, NO_DEVICE_MESSAGE);
        return;
    }
    text cards = {0};
    for (size_t i = 0; i < count; i++) {
        const gnl_adapter *adapter = &candidates[i].adapter;
        if (i == 0 || adapter->card != candidates[i - 1].adapter.card)
            text_printf(&cards, "%s%u or %s is %s on %s", i ? "; " : "", (unsigned)adapter->card,
                        gnl_device_id_to_spec(adapter->id).text, adapter->name, gnl_backend_name(adapter->backend));
        else if (adapter->backend != candidates[i - 1].adapter.backend)
            text_printf(&cards, ", %s", gnl_backend_name(adapter->backend));
    }
    error_set(error, GNL_ERROR_DEVICE, "no device matches '%.80s'%s; choose among these: %s", spec->source,
              spec->from_variable ? ", which GUNNEL_DEVICE names" : "", text_string(&cards));
    text_free(&cards);
}
