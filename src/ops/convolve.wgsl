// A thread takes four columns of $TILE rows. Only the first tile reaches back into the state, so it alone updates it.
#include ops/recurrence.wgsl
#include ops/convolve_step.wgsl

fn earlier(row: u32, back: u32, column: u32) -> vec4f {
    if (row > back) {
        return x_load(row - 1 - back, column);
    }
    let first = positions_word(0);
    return recall(slot_to_read(first), first, back - row, column);
}

fn past_of(row: u32, column: u32) -> Past {
    return Past(
        #for j in TAPS - 1
        earlier(row, $j, column),
        #end
    );
}

fn run(group: u32, lanes: u32) {
    let column = (group % $GROUPS_PER_TILE * $THREADS + thread) * 4;
    let first_row = group / $GROUPS_PER_TILE * $TILE;
    if (column >= $CHANNELS) {
        return;
    }
    var past = past_of(first_row, column);
    for (var row = first_row; row < min(first_row + $TILE, $ROWS); row++) {
        let latest = x_load(row, column);
        emit(row, column, true, lanes, convolve(column, latest, past));
        past = Past(latest,
            #for j in TAPS - 2
            past.back$j,
            #end
        );
    }
    if (first_row > 0) {
        return;
    }

    let first = positions_word(0);
    let end = first + live_rows();
    // The live slot comes last, as the snapshots may read it.
    for (var slot = ${SLOTS - 1}u; slot < $SLOTS; slot--) {
        let position = select(route_word(4 + slot), end, slot == 0);
        if (slot == 0 || (position >= max(first, 1) && position < end)) {
            keep_past(slot, position, column, past_of(position - first, column));
        }
    }
}
