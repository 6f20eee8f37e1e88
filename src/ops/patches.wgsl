// Patches of 8-bit RGB become rows of floats, in the order of a convolution's weights.
#include kernel/quads.wgsl

fn value_at(row: u32, column: u32) -> f32 {
    #if BY_PIXEL
    let byte = min(column, ${3 * PIXELS - 1});
    #else
    let byte = column % $PIXELS * 3 + min(column / ${FRAMES * PIXELS}, 2);
    #end
    let level = f32((bytes_word(row * $PATCH_WORDS + byte / 4) >> (byte % 4 * 8)) & 255);
    let scales = bitcast<vec3f>(vec3u(${SCALE0}u, ${SCALE1}u, ${SCALE2}u));
    let offsets = bitcast<vec3f>(vec3u(${OFFSET0}u, ${OFFSET1}u, ${OFFSET2}u));
    return select(0, level * scales[byte % 3] + offsets[byte % 3], column < ${3 * FRAMES * PIXELS});
}

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let row = min(at.row, ${PATCHES - 1});
    emit(at.row, at.column, true, lanes, vec4f(
        #for j in 4
        value_at(row, at.column + $j),
        #end
    ));
}
