// Takes apart a chunk of keys or values, which is f16 or, with $FLOAT_CACHE, f32.
#for half in 2
#if FLOAT_CACHE
fn chunk_four$half(chunk: mat2x4f) -> vec4f {
    return chunk[$half];
}
#else
fn chunk_four$half(chunk: vec4u) -> vec4f {
    return halves_to_floats(vec2u(chunk[${2 * half}], chunk[${2 * half + 1}]));
}
#end
#end
