// Follows the state_route of ops/recurrent.h.
var<private> live_slot: u32;

#if APART
fn begin_sequence(row: u32) {
    live_slot = route_word(row);
}

fn slot_to_read(position: u32) -> u32 {
    return live_slot;
}

fn slot_to_keep(position: u32) -> u32 {
    return 0;
}

fn live_rows() -> u32 {
    return 1;
}
#else
fn begin_sequence(row: u32) {
    live_slot = route_word(2);
}

fn slot_to_read(position: u32) -> u32 {
    let route = route_vec4(0);
    return select(route.z, route.y, position == route.x);
}

// The snapshot that wants the state before this position, or 0.
fn slot_to_keep(position: u32) -> u32 {
    let slots = select(vec4u(), route_vec4(2), route_vec4(1) == vec4u(position));
    return select(max(max(slots.x, slots.y), max(slots.z, slots.w)), 0, position == 0);
}

// The number of rows before the padding.
fn live_rows() -> u32 {
    var count = 0u;
    for (var step = ${1 << log2(ROWS)}u; step > 0; step /= 2) {
        if (count + step <= $ROWS && indices_word(count + step - 1) != 0xffffffffu) {
            count += step;
        }
    }
    return count;
}
#end
