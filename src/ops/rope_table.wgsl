// RoPE by a table, which has each pair's step and factor.
#include ops/rope.wgsl

fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    #if LONG_ROPE
    let table_row = u32(${F}_lengths_word(row) > $SHORT_LENGTH);
    let entries = ${F}_table_vec4((table_row * $HEAD_SIZE + column % $HEAD_SIZE) / 4);
    #else
    let entries = ${F}_table_vec4(column % $HEAD_SIZE / 4);
    #end
    var positions = vec2u(${F}_positions_word(row));
    #if GRID_ROPE
    let place = ${F}_places_word(row);
    let axes = ${F}_table_vec4(($HEAD_SIZE + column % $HEAD_SIZE) / 4);
    positions += axes.xz * (place >> 16) + axes.yw * (place & 0xffff);
    #end
    return ${F}_turn_pairs(a, entries.xz, positions, bitcast<vec2f>(entries.yw));
}
