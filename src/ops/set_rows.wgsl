fn $F(row: u32, column: u32, live: bool, lanes: u32, a: vec4f) {
    let id = ${F}_ids_word(row);
    #if RING
    if (id != 0xffffffff) {
        ${F}_target_store(id % $TABLE_ROWS, column, a);
    }
    #else
    if (id < $TABLE_ROWS) {
        ${F}_target_store(id, column, a);
    }
    #end
}
