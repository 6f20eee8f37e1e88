// The phase wraps in integers, so it stays exact at any position, and within the range where sin and cos are precise.
fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    #if LONG_ROPE
    let table_row = u32(${F}_lengths_word(row) > $SHORT_LENGTH);
    let pairs = ${F}_table_vec4((table_row * $HEAD_SIZE + column % $HEAD_SIZE) / 4);
    #else
    let pairs = ${F}_table_vec4(column % $HEAD_SIZE / 4);
    #end
    #if GRID_ROPE
    let place = ${F}_places_word(row);
    let axes = ${F}_table_vec4(($HEAD_SIZE + column % $HEAD_SIZE) / 4);
    let positions = ${F}_positions_word(row) + axes.xz * (place >> 16) + axes.yw * (place & 0xffff);
    let phase = bitcast<vec2i>(pairs.xz * positions);
    #else
    let phase = bitcast<vec2i>(pairs.xz * ${F}_positions_word(row));
    #end
    let angle = vec2f(phase) * (6.283185307179586 / 4294967296.0);
    let factor = bitcast<vec2f>(pairs.yw);
    let cosine = cos(angle) * factor;
    let sine = sin(angle) * factor;
    return a * cosine.xxyy + a.yxwz * vec4f(-sine.x, sine.x, -sine.y, sine.y);
}
