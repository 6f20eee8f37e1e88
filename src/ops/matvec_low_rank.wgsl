// LoRA's term for one matrix of ops/matvec.wgsl, with no dispatch of its own. Names start with $SEGMENT.
//
// The first workgroups multiply the input by `down`, a row to a team, and publish the results. All others need those
// only after their own sums, by when they have usually arrived; each member of a team then adds its share of the ranks.
// WebGPU does not promise that workgroups run side by side, so a thread that has waited long computes them itself.
//
// A kernel has the registers of its hungriest branch, and with more of them fewer workgroups run at once. So a publisher
// holds few pieces, and a team with enough members gives each one value of `up` in place of four.
#include ops/piece_product.wgsl
#let IN_FLIGHT = min(ceil_div(PIECES, TEAM), 2)
#let MEMBERS_PER_RANK = 1 + 3 * (TEAM >= 4 * RANK)

fn ${SEGMENT}publish(group: u32, lanes: u32) {
    let member = thread % $TEAM;
    let row = group * ${THREADS / TEAM} + thread / $TEAM;
    let safe_row = min(row, ${WEIGHT_ROWS - 1});
    var step = member;
    #for i in IN_FLIGHT
    var packed$i = ${SEGMENT}w0_fetch(safe_row * $PIECES + min(step + ${i * TEAM}, ${PIECES - 1}));
    #end
    // It is zero. Reading it brings it into the cache, which it has left since it was cleared.
    let cleared = ${SEGMENT}exchange_word(member % $COPIES * $WEIGHT_ROWS + safe_row);
    #if NORMED
    stage_input(lanes);
    #end
    var sum = 0.0;
    loop {
        #for i in IN_FLIGHT
        let piece$i = min(step + ${i * TEAM}, ${PIECES - 1});
        let weights$i = ${SEGMENT}w0_decode(packed$i, safe_row * $PIECES + piece$i);
        sum += select(0, ${SEGMENT}dot_piece(weights$i, x_fetch(0, piece$i)), step + ${i * TEAM} < $PIECES);
        #end
        step += ${IN_FLIGHT * TEAM} * opaque_one(); // so that it is not unrolled
        if (${PIECES <= IN_FLIGHT * TEAM} == 1 || step >= $PIECES) {
            break;
        }
        #for i in IN_FLIGHT
        packed$i = ${SEGMENT}w0_fetch(safe_row * $PIECES + min(step + ${i * TEAM}, ${PIECES - 1}));
        #end
    }
    // The lowest bit tells it from the zero that was there.
    let word = bitcast<u32>(team_sum(vec4f(sum), lanes).x) | cleared | 1;
    for (var copy = member; copy < $COPIES && row < $WEIGHT_ROWS; copy += $TEAM) {
        ${SEGMENT}exchange_publish(copy * $WEIGHT_ROWS + row, word);
    }
}

#if MEMBERS_PER_RANK == 4
var<private> ${SEGMENT}first_up: f32;

fn ${SEGMENT}own_up(column: u32, rank: u32) -> f32 {
    return ${SEGMENT}up_element(min(column + thread % 4, ${UP_ROWS - 1}) * $RANK + rank);
}
#else
var<private> ${SEGMENT}first_up: vec4f;

fn ${SEGMENT}own_up(column: u32, rank: u32) -> vec4f {
    let at = min(column + vec4u(0, 1, 2, 3), vec4u(${UP_ROWS - 1})) * $RANK + rank;
    return vec4f(${SEGMENT}up_element(at.x), ${SEGMENT}up_element(at.y), ${SEGMENT}up_element(at.z), ${SEGMENT}up_element(at.w));
}
#end

// Before the workgroup's own sums, so that the load is done by their end.
fn ${SEGMENT}fetch(column: u32) {
    ${SEGMENT}first_up = ${SEGMENT}own_up(column, min(thread % $TEAM / $MEMBERS_PER_RANK, ${RANK - 1}));
}

fn ${SEGMENT}compute(row: u32) -> f32 {
    var sum = 0.0;
    for (var piece = 0u; piece < $PIECES; piece += opaque_one()) {
        let index = row * $PIECES + piece;
        sum += ${SEGMENT}dot_piece(${SEGMENT}w0_decode(${SEGMENT}w0_fetch(index), index), x_fetch(0, piece));
    }
    return sum;
}

fn ${SEGMENT}add(group: u32, column: u32) {
    var up = ${SEGMENT}first_up;
    var misses = 0u;
    for (var rank = thread % $TEAM / $MEMBERS_PER_RANK; rank < $RANK; rank += $TEAM) {
        let row = ($OUTPUT_OF_COLUMN) * $RANK + rank;
        #if RANK > TEAM
        if (rank >= $TEAM) {
            up = ${SEGMENT}own_up(column, rank);
        }
        #end
        var word = 0u;
        while (word == 0 && misses < $PATIENCE) {
            word = ${SEGMENT}exchange_word(group % $COPIES * $WEIGHT_ROWS + row);
            misses += u32(word == 0) * opaque_one();
        }
        if (word == 0) {
            word = bitcast<u32>(${SEGMENT}compute(row));
        }
        #if MEMBERS_PER_RANK == 4
        sum$MATRIX += select(vec4f(), vec4f(up * bitcast<f32>(word)), vec4u(thread % 4) == vec4u(0, 1, 2, 3));
        #else
        sum$MATRIX += up * bitcast<f32>(word);
        #end
    }
}
