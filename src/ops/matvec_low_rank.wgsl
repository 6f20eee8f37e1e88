// LoRA's term for one matrix of ops/matvec.wgsl, with no dispatch of its own. Names start with $PART.
//
// The first workgroups multiply the input by `down`, a row to a team, and publish the results. All others need those
// only after their own sums, by when they have usually arrived; each member of a team then adds its share of the ranks.
// WebGPU does not promise that workgroups run side by side, so a thread that has waited long computes them itself.
#include ops/piece_product.wgsl

var<private> ${PART}first_up: vec4f;
var<private> ${PART}first_word: u32;

fn ${PART}publish(group: u32, lanes: u32) {
    let row = group * ${THREADS / TEAM} + thread / $TEAM;
    let start = min(row, ${WEIGHT_ROWS - 1}) * $PIECES;
    var wanted = thread % $TEAM + vec4u(0, 1, 2, 3) * $TEAM;
    #for i in 4
    var packed$i = ${PART}w0_fetch(start + min(wanted[$i], ${PIECES - 1}));
    #end
    #if NORMED
    stage_input(lanes);
    #end
    var sum = vec4f();
    loop {
        let pieces = min(wanted, vec4u(${PIECES - 1}));
        sum += select(vec4f(), vec4f(
            #for i in 4
            ${PART}dot_piece(${PART}w0_decode(packed$i, start + pieces[$i]), x_fetch(0, pieces[$i])),
            #end
        ), wanted < vec4u($PIECES));
        wanted += vec4u(${4 * TEAM});
        if (wanted.x >= $PIECES) {
            break;
        }
        #for i in 4
        packed$i = ${PART}w0_fetch(start + min(wanted[$i], ${PIECES - 1}));
        #end
    }
    let total = dot(team_sum(sum, lanes), vec4f(1));
    if (thread % $TEAM == 0 && row < $WEIGHT_ROWS) {
        // The lowest bit tells it from the zero that was there.
        ${PART}exchange_publish(row, bitcast<u32>(total) | 1);
    }
}

fn ${PART}down_row(column: u32, rank: u32) -> u32 {
    return ($OUTPUT_OF_COLUMN) * $RANK + rank;
}

fn ${PART}up_quad(column: u32, rank: u32) -> vec4f {
    let at = min(column + vec4u(0, 1, 2, 3), vec4u(${UP_ROWS - 1})) * $RANK + rank;
    return vec4f(${PART}up_element(at.x), ${PART}up_element(at.y), ${PART}up_element(at.z), ${PART}up_element(at.w));
}

// Before the workgroup's own sums, so that these loads are done by their end.
fn ${PART}fetch(column: u32) {
    if (thread % $TEAM < $RANK) {
        ${PART}first_up = ${PART}up_quad(column, thread % $TEAM);
        #if PATIENCE
        ${PART}first_word = ${PART}exchange_word(${PART}down_row(column, thread % $TEAM));
        #end
    }
}

fn ${PART}compute(row: u32) -> f32 {
    var sum = 0.0;
    for (var piece = 0u; piece < $PIECES; piece += opaque_one()) {
        let index = row * $PIECES + piece;
        sum += ${PART}dot_piece(${PART}w0_decode(${PART}w0_fetch(index), index), x_fetch(0, piece));
    }
    return sum;
}

fn ${PART}add(column: u32) {
    var up = ${PART}first_up;
    var word = ${PART}first_word;
    var misses = 0u;
    for (var rank = thread % $TEAM; rank < $RANK; rank += $TEAM) {
        let row = ${PART}down_row(column, rank);
        #if RANK > TEAM
        if (rank >= $TEAM) {
            up = ${PART}up_quad(column, rank);
            word = 0;
        }
        #end
        while (word == 0 && misses < $PATIENCE) {
            word = ${PART}exchange_word(row);
            misses += u32(word == 0);
        }
        if (word == 0) {
            word = bitcast<u32>(${PART}compute(row));
        }
        sum$MATRIX += up * bitcast<f32>(word);
    }
}
