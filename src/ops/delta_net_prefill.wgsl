// The delta rule over a batch. A workgroup takes some columns of one head through every token, staging $TILE tokens
// at a time. The state leaves its registers only at the end, and for a snapshot.
//
//                         $COLUMNS of the head's value columns
//                       | team 0 | team 1 | ... |
//     $TILE tokens      |   |    |   |    |     |      Each team holds its column of the state, as in
//                       |   v    |   v    |     |      ops/delta_rule.wgsl, and walks down the tokens.
#include ops/recurrence.wgsl
#include ops/delta_rule.wgsl
#let COLUMNS = THREADS / TEAM

var<workgroup> values: array<f32, ${TILE * COLUMNS}>;
var<workgroup> gates: array<vec2f, $TILE>;

fn stage(first_row: u32, head: u32, first_column: u32) {
    #for i in ceil_div(TILE * 2 * KEY_QUADS, THREADS)
    let quad$i = ${i * THREADS} + thread;
    let loaded$i = x_load(min(first_row + quad$i / ${2 * KEY_QUADS}, ${ROWS - 1}),
        staged_column(head, quad$i % ${2 * KEY_QUADS}));
    #end
    for (var at = thread; at < ${TILE * COLUMNS}; at += $THREADS) {
        let row = min(first_row + at / $COLUMNS, ${ROWS - 1});
        values[at] = x_element(x_row(row) + value_column(head, first_column + at % $COLUMNS));
    }
    if (thread < $TILE) {
        gates[thread] = gates_of(min(first_row + thread, ${ROWS - 1}), head);
    }
    #for i in ceil_div(TILE * 2 * KEY_QUADS, THREADS)
    if (quad$i < ${TILE * 2 * KEY_QUADS}) {
        staged[quad$i] = loaded$i;
    }
    #end
}

fn run(group: u32, lanes: u32) {
    let head = group / ${VALUE_SIZE / COLUMNS};
    let first_column = group % ${VALUE_SIZE / COLUMNS} * $COLUMNS;
    let column = first_column + thread / $TEAM;
    let first = indices_word(0);
    let rows = live_rows();
    begin_sequence(0);
    load_state(first, head, column);
    for (var first_row = 0u; first_row < rows; first_row += $TILE) {
        stage(first_row, head, first_column);
        workgroupBarrier();
        for (var token = 0u; token < min($TILE, rows - first_row); token++) {
            let snapshot = slot_to_keep(first + first_row + token);
            if (snapshot != 0) {
                store_state(snapshot, head, column);
            }
            let answer = advance(token, values[token * $COLUMNS + thread / $TEAM], gates[token], lanes);
            if (thread % $TEAM == 0) {
                out_set(out_row(first_row + token) + head * $VALUE_SIZE + column, bitcast<u32>(answer));
            }
        }
        workgroupBarrier();
    }
    store_state(live_slot, head, column);
}
