fn $F(row: u32, column: u32, a: vec4f) {
    ${F}_target_store(row, column, a);
}
