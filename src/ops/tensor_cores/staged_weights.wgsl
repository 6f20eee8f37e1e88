// Turns pieces of weights into f16 for tensor cores, each four in the order of ops/tensor_cores/scaled_halves.wgsl.
#include ops/tensor_cores/half_range.wgsl

#if INTEGER
// Four signed bytes. `line` is what a byte of 128 would add, and the offset.
fn bytes_to_halves(word: u32, line: vec2h) -> vec2u {
    #for i in 2
    let unit$i = fma(bitcast<vec2h>(biased_halves(word)[$i]), vec2h(1.0 / 128), vec2h(-9));
    #if OFFSETS
    let pair$i = fma(unit$i, line.xx, line.yy);
    #else
    let pair$i = unit$i * line.x;
    #end
    #end
    return vec2u(bitcast<u32>(pair0), bitcast<u32>(pair1));
}

// A piece that is not `inside` lies past the end of its row, and gives zeros.
fn piece_chunks(piece: Piece, inside: bool) -> array<vec4u, 4> {
    let scale = vec2f(piece.scale.x, piece.scale[$HALF_SCALES]) * 128;
    let offset = vec2f(piece.offset.x, piece.offset[${OFFSETS == 2}]);
    let sizes = abs(scale) + abs(offset);
    reach = max(reach, max(sizes.x, sizes.y));
    let factor = select(0, power, inside);
    let low = vec2h(vec2f(scale.x, offset.x) * factor);
    let high = vec2h(vec2f(scale.y, offset.y) * factor);
    return array(
        vec4u(bytes_to_halves(piece.low.x, low), bytes_to_halves(piece.low.y, low)),
        vec4u(bytes_to_halves(piece.low.z, low), bytes_to_halves(piece.low.w, low)),
        vec4u(bytes_to_halves(piece.high.x, high), bytes_to_halves(piece.high.y, high)),
        vec4u(bytes_to_halves(piece.high.z, high), bytes_to_halves(piece.high.w, high)));
}
#else
fn piece_chunks(piece: Piece, inside: bool) -> array<vec4u, 1> {
    let sizes = max(abs(piece.low), abs(piece.high));
    reach = max(reach, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    let factor = select(0, power, inside);
    return array(to_halves(piece.low.xzyw * factor, piece.high.xzyw * factor));
}
#end
