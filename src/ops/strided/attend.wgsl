// The operands that ops/attention_step.wgsl lists, for gnl_attend. Its heads are those of all batches, padded to
// $HEAD_SIZE.
#include ops/strided/scores.wgsl
#let ADJUSTS_SCORES = 1
#let BYTE_CACHE = 0
#let FLOAT_CACHE = !HALVES
#define query_four query_four($A, $B)
#define tile_keys keys_of_tile($A, $B, $C)
#define keys_seen keys_seen($A, $B)
#define sink_score for_exp2(vec4f(sink_of(place_of_query($A, 0).y)), MASKED / 2).x
#define put_results put($A, $B, $C, lanes, $D)

alias KeysSeen = vec3u;

const MASKED = -1e30;

// A query, its head and its batch.
fn place_of_query(head: u32, row: u32) -> vec3u {
    return vec3u($FIRST.y + min(row, $LAST_QUERY), head % $HEADS, $FIRST.z + head / $HEADS);
}

fn query_four(row: u32, column: u32) -> vec4f {
    return queries_four(queries_start(place_of_query(column / $HEAD_SIZE, row)), column % $HEAD_SIZE);
}

fn place_of_key(row: u32, column: u32) -> vec3u {
    let head = column / $HEAD_SIZE;
    return vec3u(row, head % keys_shape().z, $FIRST.z + head / keys_shape().z);
}

// What lies past the width of a key meets zeros in the query, and past that of a value it is dropped.
#if HALVES
fn key_chunk(row: u32, column: u32) -> vec4u {
    return keys_halves(keys_start(place_of_key(row, column)), column % $HEAD_SIZE);
}

fn value_chunk(row: u32, column: u32) -> vec4u {
    return values_halves(values_start(place_of_key(row, column)), column % $HEAD_SIZE);
}

#include ops/attention_chunks.wgsl
#else
fn key_chunk(row: u32, column: u32) -> mat2x4f {
    return keys_eight(keys_start(place_of_key(row, column)), column % $HEAD_SIZE);
}

fn value_chunk(row: u32, column: u32) -> mat2x4f {
    return values_eight(values_start(place_of_key(row, column)), column % $HEAD_SIZE);
}

#include ops/attention_chunks.wgsl
#end

fn choose_sequence(row: u32) {
}

fn places_of(keys: vec4u) -> vec4u {
    return keys;
}

// As mask_bounds.wgsl writes it. A few queries do without $BOUNDS, and read all of their mask.
fn keys_seen(head: u32, row: u32) -> KeysSeen {
    #if BOUNDS
    return vec3u(bounds_four(bounds_start(place_of_query(head, row) % bounds_shape().yzw), 0).xyz);
    #else
    return vec3u(0, $KEYS, $MASK);
    #end
}

fn first_of(seen: KeysSeen) -> u32 {
    return seen.x;
}

fn end_of(seen: KeysSeen) -> u32 {
    return seen.y;
}

// The first is a multiple of 8, for the sake of the mask's loads.
fn keys_of_tile(head: u32, first_row: u32, count: u32) -> vec2u {
    #if BOUNDS
    var keys = vec2u($KEYS, 0);
    for (var row = first_row; row < first_row + count; row++) {
        let seen = keys_seen(head, row);
        keys = vec2u(min(keys.x, seen.x), max(keys.y, seen.y));
    }
    return vec2u(keys.x / 8 * 8, keys.y);
    #else
    return vec2u(0, $KEYS);
    #end
}

fn for_exp2(scores: vec4f, least: f32) -> vec4f {
    return select(scores * 1.44269504, vec4f(least), scores < vec4f(least / 2));
}

fn adjust_scores(scores: vec4f, head: u32, row: u32, seen: KeysSeen, first_key: u32) -> vec4f {
    #if MASK
    if (seen.z != 0) {
        return for_exp2(score_of(scores, mask_of(place_of_query(head, row), first_key)), MASKED);
    }
    #end
    return score_of(scores, vec4f()) * 1.44269504;
}

#if SPLITS == 1
fn put(row: u32, column: u32, live: bool, lanes: u32, four: vec4f) {
    let head = column / $HEAD_SIZE;
    emit(head / $HEADS * $QUERIES + row, head % $HEADS * $VALUE_SIZE + column % $HEAD_SIZE,
        live && row < $QUERIES && column % $HEAD_SIZE < $VALUE_SIZE, lanes, four);
}
#end
