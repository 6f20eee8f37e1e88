// A TENSOR_Q8 row holds the first 16 bytes of every block, then the last 16 of every block, then their f32 scales.
#include ops/rounding.wgsl

fn ${F}_of_block(lanes: u32, a: vec4f) -> u32 {
    return block_max(${F}_largest_bits(a), lanes);
}

fn $F(row: u32, column: u32, largest: u32, a: vec4f) {
    #if SCATTERS_BYTES
    let out_row = ${F}_table_row(row);
    #else
    let out_row = row;
    #end
    if (out_row >= $OUT_ROWS) {
        return;
    }
    let block = column / 32;
    let word = column % 32 / 4;
    let start = out_row * $ROW_WORDS;
    ${F}_out_set(start + word / 4 * ${BLOCKS * 4} + block * 4 + word % 4, ${F}_bytes(a, largest));
    if (word == 0) {
        ${F}_out_set(start + ${BLOCKS * 8} + block, bitcast<u32>(${F}_scale(largest)));
    }
}
