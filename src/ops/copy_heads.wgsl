fn $F(row: u32, column: u32, a: vec4f) {
    if (column % $SOURCE_HEAD < $TARGET_HEAD) {
        ${F}_target_store(row, column / $SOURCE_HEAD * $TARGET_HEAD + column % $SOURCE_HEAD, a);
    }
}
