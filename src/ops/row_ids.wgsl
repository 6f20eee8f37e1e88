// The row of a table that a row of the gathered or scattered tensor meets, or one past the table when there is none.
fn ${F}_table_row(row: u32) -> u32 {
    let id = ${F}_ids_word(row) - $FIRST_ID;
    #if RING
    return select(id % $TABLE_ROWS, id, id == 0xffffffff);
    #else
    return id;
    #end
}
