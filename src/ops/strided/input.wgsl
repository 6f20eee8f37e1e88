// Reads a row of a recipe's input $T, which begins at the index `start`. Columns past its width are zeros.
fn ${T}_start(p: vec3u) -> u32 {
    return ${T}_index(vec4u(0, p));
}

// From a multiple of 4.
fn ${T}_four(start: u32, column: u32) -> vec4f {
    let width = ${T}_shape().x;
    #if ADJACENT >= 4 && HALF
    return select(vec4f(), halves_to_floats(${T}_vec2((start + min(column, width - 4)) / 4)), column < width);
    #elif ADJACENT >= 4
    return select(vec4f(), bitcast<vec4f>(${T}_vec4((start + min(column, width - 4)) / 4)), column < width);
    #else
    let columns = column + vec4u(0, 1, 2, 3);
    let at = start + min(columns, vec4u(width - 1)) * ${T}_index(vec4u(1, 0, 0, 0));
    let four = vec4f(${T}_element(at.x), ${T}_element(at.y), ${T}_element(at.z), ${T}_element(at.w));
    return select(vec4f(), four, columns < vec4u(width));
    #end
}

// From a multiple of 8.
fn ${T}_eight(start: u32, column: u32) -> mat2x4f {
    #if ADJACENT == 8 && HALF
    let width = ${T}_shape().x;
    let words = select(vec4u(), ${T}_vec4((start + min(column, width - 8)) / 8), column < width);
    return mat2x4f(halves_to_floats(words.xy), halves_to_floats(words.zw));
    #else
    return mat2x4f(${T}_four(start, column), ${T}_four(start, column + 4));
    #end
}

#if HALF
// The same as they are stored. Columns past the width are zeros, or repeat others.
fn ${T}_halves(start: u32, column: u32) -> vec4u {
    #if ADJACENT == 8
    return ${T}_vec4((start + min(column, ${T}_shape().x - 8)) / 8);
    #else
    let eight = ${T}_eight(start, column);
    return vec4u(pack2x16float(eight[0].xy), pack2x16float(eight[0].zw), pack2x16float(eight[1].xy), pack2x16float(eight[1].zw));
    #end
}
#end
