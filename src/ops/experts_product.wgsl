// Leads a product to the chosen experts, each of $WEIGHT_ROWS rows of $EXPERT_PIECES pieces.
#if TILE
// The kernel's tokens are the places of ops/experts_sort.wgsl.
fn tile_is_empty(place: u32) -> bool {
    return table_word(place) == 0xffffffffu;
}

fn expert_start(place: u32) -> u32 {
    return table_word(${TILES * TILE} + place / $TILE) * ${WEIGHT_ROWS * EXPERT_PIECES};
}

// The row of the input, and which of its parts.
fn routed_input(place: u32) -> vec2u {
    return vec2u(table_word(place) / $CHOSEN, table_word(place) % $CHOSEN * $SLOTTED);
}

#if !TENSOR_CORES
fn routed_x_fetch(place: u32, piece: u32) -> Activations {
    return x_fetch(routed_input(place).x, routed_input(place).y * $EXPERT_PIECES + piece);
}
#end

fn routed_emit(place: u32, column: u32, live: bool, lanes: u32,
    #for m in MATRICES
    value$m: vec4f,
    #end
) {
    let pair = table_word(place);
    emit(pair / $CHOSEN, pair % $CHOSEN * $WEIGHT_ROWS + column, live && column < $WEIGHT_ROWS, lanes,
        #for m in MATRICES
        value$m,
        #end
    );
}
#else
var<private> first_choice: u32;

fn expert_start(slot: u32) -> u32 {
    return table_word(first_choice + min(slot, ${CHOSEN - 1})) * ${WEIGHT_ROWS * EXPERT_PIECES};
}

#if SLOTTED
// The chosen experts stand side by side, as one wide matrix.
fn routed_starts(token: u32, first_row: u32) -> vec4u {
    first_choice = token * ${2 * CHOSEN};
    return min(first_row + vec4u(0, 1, 2, 3), vec4u(${WEIGHT_ROWS - 1})) * $EXPERT_PIECES;
}

fn along(piece: u32) -> u32 {
    return expert_start(piece / $EXPERT_PIECES) + piece % $EXPERT_PIECES;
}
#else
// They stand one above the other, as one tall matrix.
fn routed_starts(token: u32, first_row: u32) -> vec4u {
    first_choice = token * ${2 * CHOSEN};
    return expert_start(first_row / $WEIGHT_ROWS) + (first_row % $WEIGHT_ROWS + vec4u(0, 1, 2, 3)) * $EXPERT_PIECES;
}

fn along(piece: u32) -> u32 {
    return piece;
}
#end
#end
