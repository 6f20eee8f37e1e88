// The whole gated delta net for a token by itself: convolution, delta rule and norm. A workgroup takes one value head.
#include ops/recurrence.wgsl
#include ops/convolve_step.wgsl
#include ops/delta_rule.wgsl
#let COLUMNS = THREADS / TEAM
#let VALUE_QUADS = VALUE_SIZE / 4

var<workgroup> values: array<f32, $VALUE_SIZE>;
var<workgroup> answers: array<f32, $VALUE_SIZE>;

// Of the workgroups that share a column, one `owns` its state.
fn convolved(row: u32, position: u32, column: u32, owns: bool) -> vec4f {
    let slot = slot_to_read(position);
    let latest = x_load(row, column);
    let past = Past(
        #for j in TAPS - 1
        recall(slot, position, $j, column),
        #end
    );
    let sum = convolve(column, latest, past);
    if (owns) {
        if (slot_to_keep(position) != 0) {
            keep_past(slot_to_keep(position), position, column, past);
        }
        if (slot != live_slot) {
            keep_past(live_slot, position, column, past);
        }
        state_store(live_slot, ring_place(position, column), latest);
    }
    return sum / (1 + exp(min(-sum, vec4f(80))));
}

fn stage(row: u32, position: u32, head: u32) {
    #if TILED
    let owns_key = head < $KEY_HEADS;
    #else
    let owns_key = head % ${VALUE_HEADS / KEY_HEADS} == 0;
    #end
    for (var quad = thread; quad < ${2 * KEY_QUADS + VALUE_QUADS}; quad += $THREADS) {
        let is_value = quad >= ${2 * KEY_QUADS};
        let at = (quad - ${2 * KEY_QUADS}) * 4;
        let column = select(staged_column(head, quad), value_column(head, at), is_value);
        let result = convolved(row, position, column, is_value || owns_key);
        if (is_value) {
            #for c in 4
            values[at + $c] = result[$c];
            #end
        } else {
            staged[quad] = result;
        }
    }
}

fn run(group: u32, lanes: u32) {
    let row = group / $VALUE_HEADS;
    let head = group % $VALUE_HEADS;
    let position = indices_word(row);
    #if APART
    if (position == 0xffffffffu) {
        return;
    }
    #end
    begin_sequence(row);
    let gates = gates_of(row, head);
    let at = thread % $VALUE_QUADS * 4;
    let weight = constants_load(0, $NORM + at);
    load_state(position, head, thread / $TEAM);
    stage(row, position, head);
    workgroupBarrier();

    for (var first_column = 0u; first_column < $VALUE_SIZE; first_column += $COLUMNS) {
        let column = first_column + thread / $TEAM;
        if (first_column > 0) {
            load_state(position, head, column);
        }
        if (slot_to_keep(position) != 0) {
            store_state(slot_to_keep(position), head, column);
        }
        let answer = advance(0, values[column], gates, lanes);
        store_state(live_slot, head, column);
        if (thread % $TEAM == 0) {
            answers[column] = answer;
        }
    }
    workgroupBarrier();

    let quad = vec4f(answers[at], answers[at + 1], answers[at + 2], answers[at + 3]);
    let scale = inverseSqrt(head_sum(dot(quad, quad), lanes) / $VALUE_SIZE + bitcast<f32>(${EPSILON}u));
    emit(row, head * $VALUE_SIZE + at, thread < $VALUE_QUADS, lanes, quad * scale * weight);
}
