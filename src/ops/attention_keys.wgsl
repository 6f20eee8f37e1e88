// Which keys a query sees, and where they lie.
#include ops/attention_cache.wgsl
#if ADJUSTS_SCORES
#include ops/distance_biases.wgsl
#end

// The operands that ops/attention_step.wgsl lists.
#let LAST_QUERY = QUERY_ROWS - 1
#define query_four queries_load($A, $B)
#define tile_keys keys_of_tile($B, $C)
#define keys_seen last_keys_word($B)
#define sink_score sinks_element($A) * 1.44269504
#define put_results emit($A, $B, $C, lanes, $D)

alias KeysSeen = u32;

// Not infinite, so that a query that sees no key gives zeros.
const MASKED = -1e30;

#if INDEX_BITS
// The two parts of an attention_ahead.
fn end_of_own(last_key: u32) -> u32 {
    return (last_key + 1) % (1u << $INDEX_BITS);
}

fn later_keys(last_key: u32) -> u32 {
    return (last_key + 1) >> $INDEX_BITS;
}
#end

fn end_of(last_key: u32) -> u32 {
    #if INDEX_BITS && RING
    return end_of_own(last_key) + later_keys(last_key);
    #elif INDEX_BITS
    return min(end_of_own(last_key) + later_keys(last_key), $CACHE_ROWS);
    #elif RING
    return last_key + 1;
    #elif RANGES
    return min((last_key + 1) & 0xffff, $CACHE_ROWS);
    #else
    return min(last_key + 1, $CACHE_ROWS);
    #end
}

fn first_of(last_key: u32) -> u32 {
    var first = 0u;
    #if RANGES
    first = last_key >> 16;
    #end
    #if WINDOW && INDEX_BITS
    first = end_of_own(last_key) - min(end_of_own(last_key), $WINDOW);
    #elif WINDOW
    first = max(first, end_of(last_key) - min(end_of(last_key), $WINDOW));
    #end
    return first;
}

// The first key that any of `count` queries sees, and the end of those they see.
fn keys_of_tile(first_row: u32, count: u32) -> vec2u {
    var keys = vec2u(0xffffffff, 0);
    for (var row = first_row; row < min(first_row + count, $QUERY_ROWS); row++) {
        let end = end_of(last_keys_word(row));
        keys = vec2u(select(min(keys.x, first_of(last_keys_word(row))), keys.x, end == 0), max(keys.y, end));
    }
    return keys;
}

#if PAGE
var<private> first_page: u32;
#end

fn choose_sequence(row: u32) {
    #if PAGE
    first_page = slots_word(row) * $SLOT_PAGES;
    #end
}

// The rows of the cache that hold four neighbouring keys.
fn places_of(indices: vec4u) -> vec4u {
    #if RING
    return indices % $CACHE_ROWS;
    #elif PAGE && WINDOW
    let at = first_page + indices / $PAGE;
    return vec4u(pages_word(at.x), pages_word(at.y), pages_word(at.z), pages_word(at.w)) * $PAGE + indices % $PAGE;
    #elif PAGE
    // They start at a multiple of four, and so share a page.
    return pages_word(first_page + indices.x / $PAGE) * $PAGE + indices % $PAGE;
    #else
    return indices;
    #end
}
