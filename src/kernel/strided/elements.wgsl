// Accessors for the tensor $T of any type and layout. A place is an index along each of the four axes. An index alone
// counts elements from the tensor's first, gaps included. Nothing checks bounds.
#let NARROW = HALF || BRAIN

fn ${T}_shape() -> vec4u {
    return $SHAPE;
}

fn ${T}_index(place: vec4u) -> u32 {
    return dot(place, $STRIDES);
}

// The place of a row and column, as kernels count them. The tensor repeats to fill the shape that it is read as.
fn ${T}_place(row: u32, column: u32) -> vec4u {
    let plane = row / $FRAME_HEIGHT;
    return vec4u(column, row % $FRAME_HEIGHT, plane % $FRAME_DEPTH, plane / $FRAME_DEPTH) % $SHAPE;
}

fn ${T}_row(row: u32) -> u32 {
    #if !SHARED
    return 0u$ROW_TERMS;
    #elif EVEN_ROWS
    return row * $ROW_STEP;
    #else
    return ${T}_index(${T}_place(row, 0));
    #end
}

fn ${T}_bits(index: u32) -> u32 {
    #if NARROW
    let at = $BASE_BYTES / 2 + index;
    return (buffer_word_$T(at / 2) >> (at % 2 * 16)) & 0xffff;
    #else
    return ${T}_word(index);
    #end
}

fn ${T}_element(index: u32) -> f32 {
    let bits = ${T}_bits(index);
    #if HALF
    return unpack2x16float(bits).x;
    #elif BRAIN
    return bitcast<f32>(bits << 16);
    #elif SIGNED
    return f32(bitcast<i32>(bits));
    #elif UNSIGNED
    return f32(bits);
    #else
    return bitcast<f32>(bits);
    #end
}

fn ${T}_at(place: vec4u) -> f32 {
    return ${T}_element(${T}_index(place));
}

// Four columns from a multiple of four. Columns past the tensor's width repeat it.
fn ${T}_load(row: u32, column: u32) -> vec4f {
    let start = ${T}_row(row);
    let width = ${T}_shape().x;
    var first = column;
    if (first >= width) {
        first %= width;
    }
    #if ALIGNED && HALF
    return halves_to_floats(${T}_vec2((start + first) / 4));
    #elif ALIGNED && FLOATS
    return bitcast<vec4f>(${T}_vec4((start + first) / 4));
    #else
    var columns = first + vec4u(0, 1, 2, 3);
    if (columns.w >= width) {
        columns %= vec4u(width);
    }
    let at = start + columns * $STRIDES.x;
    return vec4f(${T}_element(at.x), ${T}_element(at.y), ${T}_element(at.z), ${T}_element(at.w));
    #end
}

#if WRITTEN
fn ${T}_encode(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    let magnitude = bits & 0x7fffffff;
    #if HALF
    // WGSL leaves open what pack2x16float makes of a value out of range.
    let large = select(0x7bffu + $OVERFLOWS, 0x7e00, magnitude > 0x7f800000) | ((bits >> 16) & 0x8000);
    return select(pack2x16float(vec2f(clamp(value, -65504, 65504), 0)), large, magnitude >= 0x477ff000);
    #elif BRAIN
    return select(bits + 0x7fff + ((bits >> 16) & 1), bits | 0x400000, magnitude > 0x7f800000) >> 16;
    #elif SIGNED
    return bitcast<u32>(i32(value));
    #elif UNSIGNED
    return u32(value);
    #else
    return bits;
    #end
}

#if ATOMIC || !NARROW
fn ${T}_put_bits(index: u32, bits: u32) {
    #if NARROW
    ${T}_set_half(index, bits);
    #else
    ${T}_set(index, bits);
    #end
}

fn ${T}_put(place: vec4u, value: f32) {
    ${T}_put_bits(${T}_index(place), ${T}_encode(value));
}
#end

// Columns past the tensor's width are dropped.
fn ${T}_store(row: u32, column: u32, value: vec4f) {
    let bits = vec4u(${T}_encode(value.x), ${T}_encode(value.y), ${T}_encode(value.z), ${T}_encode(value.w));
    #if ALIGNED && NARROW
    let at = (${T}_row(row) + column) / 2;
    ${T}_set(at, bits.x | (bits.y << 16));
    ${T}_set(at + 1, bits.z | (bits.w << 16));
    #elif ALIGNED
    let at = ${T}_row(row) + column;
    #for j in 4
    ${T}_set(at + $j, bits[$j]);
    #end
    #else
    let at = ${T}_row(row) + column * $STRIDES.x;
    #if NARROW
    let half = $BASE_BYTES / 2 + at;
    if ($STRIDES.x == 1 && half % 2 == 0 && column + 3 < ${T}_shape().x) {
        atomicStore(&buffer$BINDING[half / 2], bits.x | (bits.y << 16));
        atomicStore(&buffer$BINDING[half / 2 + 1], bits.z | (bits.w << 16));
        return;
    }
    #end
    #for j in 4
    if (column + $j < ${T}_shape().x) {
        ${T}_put_bits(at + $j * $STRIDES.x, bits[$j]);
    }
    #end
    #end
}
#end
