// One pass of a merge sort: $WAYS sorted runs of $RUN columns become one. A thread takes one entry, and finds by
// bisection how many of each run come before it. Only the first $KEPT of a run are read or written.
#include ops/strided/order.wgsl

fn column_at(row: u32, position: u32) -> u32 {
    #if FIRST_PASS
    return position;
    #else
    return order_word(row * x_shape().x + position);
    #end
}

fn key_of(start: u32, column: u32) -> u32 {
    return sort_key(x_element(start + x_index(vec4u(column, 0, 0, 0)))) ^ $FLIP;
}

fn run(group: u32, lanes: u32) {
    let index = group * $THREADS + thread;
    let width = x_shape().x;
    let runs = (width - 1) / $RUN + 1;
    let run_kept = min($RUN, $KEPT);
    let row = index / run_kept / runs;
    let position = index / run_kept % runs * $RUN + index % run_kept;
    if (row >= $ROWS || position >= width) {
        return;
    }
    let start = x_row(row);
    let column = column_at(row, position);
    let key = key_of(start, column);
    let first = position / $RUN / $WAYS * $WAYS;
    var rank = 0u;
    for (var way = first; way < min(first + $WAYS, runs) && rank < $KEPT; way++) {
        var low = 0u;
        var high = min(run_kept, width - way * $RUN);
        while (low < high) {
            let middle = (low + high) / 2;
            let other = column_at(row, way * $RUN + middle);
            let other_key = key_of(start, other);
            let earlier = other_key < key || (other_key == key && other < column);
            low = select(low, middle + 1, earlier);
            high = select(middle, high, earlier);
        }
        rank += low;
    }
    if (rank < $KEPT) {
        out_set(row * $OUT_WIDTH + first * $RUN + rank, column);
    }
}
