// A TENSOR_Q8 row holds the first 16 bytes of every block, then the last 16 of every block, then their f32 scales.
fn $F(row: u32, column: u32, live: bool, lanes: u32, a: vec4f) {
    // Compared as bits, so that a NaN is the largest and reaches the scale.
    let size = bitcast<vec4u>(a) & vec4u(0x7fffffff);
    let largest = bitcast<f32>(block_max(max(max(size.x, size.y), max(size.z, size.w)), lanes));
    #if SCATTERS_BYTES
    let out_row = ${F}_target_of(row);
    #else
    let out_row = row;
    #end
    if (!live || out_row >= $OUT_ROWS) {
        return;
    }
    let block = column / 32;
    let word = column % 32 / 4;
    let start = out_row * $ROW_WORDS;
    ${F}_out_set(start + word / 4 * ${BLOCKS * 4} + block * 4 + word % 4, pack4x8snorm(a / max(largest, 1e-30)));
    if (word == 0) {
        ${F}_out_set(start + ${BLOCKS * 8} + block, bitcast<u32>(largest / 127));
    }
}
