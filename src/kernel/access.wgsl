// Accessors for the tensor $T, which starts $BASE_BYTES into its binding. Writable bindings are arrays of words,
// because a write to one lane of a vector may rewrite its neighbours.

#if ATOMIC
#include kernel/atomic_words.wgsl
#else
fn buffer_word_$T(i: u32) -> u32 {
    #if WORDS
    return buffer$BINDING[i];
    #else
    return buffer$BINDING[i / 4][i % 4];
    #end
}

#if WRITTEN
fn ${T}_set(i: u32, word: u32) {
    buffer$BINDING[$BASE_BYTES / 4 + i] = word;
}
#end
#end

// Raw bits, indexed in units of their own size.
fn ${T}_word(i: u32) -> u32 {
    return buffer_word_$T($BASE_BYTES / 4 + i);
}

fn ${T}_vec2(i: u32) -> vec2u {
    return vec2u(${T}_word(2 * i), ${T}_word(2 * i + 1));
}

fn ${T}_vec4(i: u32) -> vec4u {
    #if !VECTORS
    return vec4u(${T}_vec2(2 * i), ${T}_vec2(2 * i + 1));
    #else
    return buffer$BINDING[$BASE_BYTES / 16 + i];
    #end
}

#if ELEMENTS
#include kernel/strided/elements.wgsl
#elif FLOATS
fn ${T}_row(row: u32) -> u32 {
    return 0u$ROW_TERMS;
}

fn ${T}_element(i: u32) -> f32 {
    #if HALF
    let at = $BASE_BYTES / 2 + i;
    return unpack2x16float(buffer_word_$T(at / 2) >> (at % 2 * 16)).x;
    #else
    return bitcast<f32>(${T}_word(i));
    #end
}

// Four columns from a multiple of four. Columns past the tensor's width repeat it.
fn ${T}_load(row: u32, column: u32) -> vec4f {
    let start = ${T}_row(row);
    #if ALIGNED && HALF
    return halves_to_floats(${T}_vec2((start + column % $WIDTH) / 4));
    #elif ALIGNED
    return bitcast<vec4f>(${T}_vec4((start + column % $WIDTH) / 4));
    #else
    let at = start + (column + vec4u(0, 1, 2, 3)) % $WIDTH * $STEP;
    return vec4f(${T}_element(at.x), ${T}_element(at.y), ${T}_element(at.z), ${T}_element(at.w));
    #end
}

#if WRITTEN
// Columns past the tensor's width are dropped.
fn ${T}_store(row: u32, column: u32, value: vec4f) {
    let at = ${T}_row(row) + column * $STEP;
    #if HALF
    // Unlike clamp, this lets a NaN through, for the sampler to report.
    let finite = select(value, sign(value) * 65504, abs(value) > vec4f(65504));
    ${T}_set(at / 2, pack2x16float(finite.xy));
    ${T}_set(at / 2 + 1, pack2x16float(finite.zw));
    #else
    #for j in 4
    #if WIDTH % 4
    if (column + $j < $WIDTH)
    #end
    {
        ${T}_set(at + ${j * STEP}, bitcast<u32>(value[$j]));
    }
    #end
    #end
}
#end
#end
