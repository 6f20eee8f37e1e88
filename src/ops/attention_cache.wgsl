// Reads chunks of 8 columns from the keys and values, which are f16, f32 or, with $BYTE_CACHE, as in ops/quantize.wgsl.
#if BYTE_CACHE
// Two words of bytes and their scale.
fn chunk_places(row: u32, column: u32) -> vec2u {
    let start = row * $CACHE_ROW_WORDS;
    let bytes = start + column % 32 / 16 * ${CACHE_BLOCKS * 4} + column / 32 * 4 + column % 16 / 4;
    return vec2u(bytes / 2, start + ${CACHE_BLOCKS * 8} + column / 32);
}

fn key_chunk(row: u32, column: u32) -> vec4u {
    let at = chunk_places(row, column);
    return vec4u(keys_vec2(at.x), keys_word(at.y), 0);
}

fn value_chunk(row: u32, column: u32) -> vec4u {
    let at = chunk_places(row, column);
    return vec4u(values_vec2(at.x), values_word(at.y), 0);
}

#for half in 2
fn chunk_four$half(chunk: vec4u) -> vec4f {
    return unpack4x8snorm(chunk[$half]) * (127 * bitcast<f32>(chunk.z));
}
#end
#elif FLOAT_CACHE
fn key_chunk(row: u32, column: u32) -> mat2x4f {
    return mat2x4f(keys_load(row, column), keys_load(row, column + 4));
}

fn value_chunk(row: u32, column: u32) -> mat2x4f {
    return mat2x4f(values_load(row, column), values_load(row, column + 4));
}

#include ops/attention_chunks.wgsl
#else
fn key_chunk(row: u32, column: u32) -> vec4u {
    return keys_vec4((keys_row(row) + column) / 8);
}

fn value_chunk(row: u32, column: u32) -> vec4u {
    return values_vec4((values_row(row) + column) / 8);
}

#include ops/attention_chunks.wgsl
#end
