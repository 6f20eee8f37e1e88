// Where a thread of kernel_launch_quads works. Threads past a row's end get a column past it.
struct Quad {
    row: u32,
    column: u32,
}

fn locate(group: u32) -> Quad {
    #if QUADS >= THREADS
    return Quad(group / $GROUPS_PER_TILE, (group % $GROUPS_PER_TILE * $THREADS + thread) * 4);
    #else
    #let ROWS_PER_GROUP = THREADS / QUADS
    let row = min(thread / $QUADS, ${ROWS_PER_GROUP - 1});
    return Quad(group * $ROWS_PER_GROUP + row, (thread - row * $QUADS) * 4);
    #end
}
