// Stores the first quad of every 32 columns, then the second of every 32, and so on. Adjacent threads of a matvec take
// adjacent pieces, and so read adjacent memory.
fn $F(row: u32, column: u32, a: vec4f) {
    ${F}_out_store(row, (column % 32 / 4 * $BLOCKS + column / 32) * 4, a);
}
