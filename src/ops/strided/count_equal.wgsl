// Both tensors are one row.
#include ops/strided/rows.wgsl

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    var count = 0u;
    for (var column = thread % $TEAM; column < width; column += $TEAM) {
        count += u32(x_word(column) == y_word(column));
    }
    count = team_sum(count, lanes);
    if (thread == 0) {
        out_set(0, count);
    }
}
