#include ops/strided/rows.wgsl
#include ops/strided/order.wgsl

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    var best = 0u;
    var best_column = 0u;
    for (var column = thread % $TEAM; column < width; column += $TEAM) {
        let key = sort_key(x_element(start + x_index(vec4u(column, 0, 0, 0))));
        best_column = select(best_column, column, key > best);
        best = max(best, key);
    }
    let top = team_max(best, lanes);
    let first = ~team_max(select(0, ~best_column, best == top), lanes);
    if (live && first_column() == 0) {
        out_set(row, first);
    }
}
