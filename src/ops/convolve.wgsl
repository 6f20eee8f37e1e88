// A thread takes four columns of $TILE rows. Only a sequence's first tile reaches back into the state, so it alone
// updates it.
#include ops/recurrence.wgsl
#include ops/convolve_step.wgsl

// `start` is the sequence's first row.
fn earlier(start: u32, row: u32, back: u32, column: u32) -> vec4f {
    if (row > start + back) {
        return x_load(row - 1 - back, column);
    }
    let first = indices_word(start);
    return recall(slot_to_read(first), first, start + back - row, column);
}

fn past_of(start: u32, row: u32, column: u32) -> Past {
    return Past(
        #for j in TAPS - 1
        earlier(start, row, $j, column),
        #end
    );
}

fn run(group: u32, lanes: u32) {
    let column = (group % $GROUPS_PER_TILE * $THREADS + thread) * 4;
    let first_row = group / $GROUPS_PER_TILE * $TILE;
    let start = first_row * $APART;
    let first = indices_word(start);
    if (column >= $CHANNELS || first == 0xffffffffu) {
        return;
    }
    begin_sequence(start);
    var past = past_of(start, first_row, column);
    for (var row = first_row; row < min(first_row + $TILE, $ROWS); row++) {
        let latest = x_load(row, column);
        emit(row, column, true, lanes, convolve(column, latest, past));
        past = Past(latest,
            #for j in TAPS - 2
            past.back$j,
            #end
        );
    }
    if (first_row > start) {
        return;
    }

    let rows = live_rows();
    #if !APART
    // The snapshots come first, as they may read the live slot.
    for (var keep = 0u; keep < $KEEPS; keep++) {
        let position = route_word(4 + keep);
        if (position >= max(first, 1) && position < first + rows) {
            keep_past(route_word(${4 + KEEPS} + keep), position, column, past_of(0, position - first, column));
        }
    }
    #end
    keep_past(live_slot, first + rows, column, past_of(start, start + rows, column));
}
