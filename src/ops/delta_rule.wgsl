// One column of a head's state, held in the registers of a team of threads. Members take the key's quads in turn,
// and the state is stored so that neighbouring threads touch neighbouring words.
//
//                      column 0    column 1    ...
//     key quad 0       member 0    member 0
//     key quad 1       member 1    member 1
//     key quad $TEAM   member 0    member 0
//                      team 0      team 1
#include ops/nan.wgsl
#let KEY_QUADS = KEY_SIZE / 4
#let OWN_QUADS = KEY_QUADS / TEAM
#let WORD_STRIDE = VALUE_SIZE * TEAM

// For each staged token, its query and then its key.
var<workgroup> staged: array<vec4f, ${TILE * 2 * KEY_QUADS}>;

#for i in OWN_QUADS
var<private> own_state$i: vec4f;
#end

// The input column of a quad of `staged`.
fn staged_column(head: u32, quad: u32) -> u32 {
    #if TILED
    let key_head = head % $KEY_HEADS;
    #else
    let key_head = head / ${VALUE_HEADS / KEY_HEADS};
    #end
    return (quad / $KEY_QUADS * $KEY_HEADS + key_head) * $KEY_SIZE + quad % $KEY_QUADS * 4;
}

fn value_column(head: u32, column: u32) -> u32 {
    return ${2 * KEY_HEADS * KEY_SIZE} + head * $VALUE_SIZE + column;
}

fn first_word(slot: u32, head: u32, column: u32) -> u32 {
    return state_row(slot) + $MATRICES + head * ${KEY_SIZE * VALUE_SIZE} + column * $TEAM + thread % $TEAM;
}

fn load_state(position: u32, head: u32, column: u32) {
    let start = first_word(slot_to_read(position), head, column);
    #for i in OWN_QUADS
    own_state$i = select(vec4f(), vec4f(
        #for c in 4
        state_element(start + ${(4 * i + c) * WORD_STRIDE}),
        #end
    ), position > 0);
    #end
}

fn store_state(slot: u32, head: u32, column: u32) {
    let start = first_word(slot, head, column);
    #for i in OWN_QUADS
    #for c in 4
    state_set(start + ${(4 * i + c) * WORD_STRIDE}, bitcast<u32>(own_state$i[$c]));
    #end
    #end
}

// The state's decay, and the strength of the update.
fn gates_of(row: u32, head: u32) -> vec2f {
    let alpha = alpha_element(alpha_row(row) + head) + constants_element($BIASES + head);
    // log(1 + small) is too coarse on a GPU.
    let small = exp(-abs(alpha));
    let softplus = max(alpha, 0) + select(log(1 + small), small * (1 - small * (0.5 - small / 3)), small < 0.03);
    #if LOG_RATES
    let rate = -exp(constants_element($RATES + head));
    #else
    let rate = constants_element($RATES + head);
    #end
    let beta = vec4f(beta_element(beta_row(row) + head));
    return vec2f(exp(rate * softplus), keeping_nan(beta, 1 / (1 + exp(min(-beta, vec4f(80))))).x);
}

// Takes a staged token into the state, and returns its output for this column.
fn advance(token: u32, value: f32, gates: vec2f, lanes: u32) -> f32 {
    let at = token * ${2 * KEY_QUADS} + thread % $TEAM;
    var recalled = vec4f();
    var key_squares = vec4f();
    #for i in OWN_QUADS
    let key$i = staged[at + ${KEY_QUADS + i * TEAM}];
    recalled += own_state$i * key$i;
    key_squares += key$i * key$i;
    #end
    let by_key = team_sum(vec2f(dot(recalled, vec4f(1)), dot(key_squares, vec4f(1))), lanes);
    let key_scale = inverseSqrt(by_key.y + 1e-6);
    let delta = (value - by_key.x * key_scale * gates.x) * gates.y * key_scale;

    var answer = vec4f();
    var query_squares = vec4f();
    #for i in OWN_QUADS
    own_state$i = own_state$i * gates.x + key$i * delta;
    let query$i = staged[at + ${i * TEAM}];
    answer += own_state$i * query$i;
    query_squares += query$i * query$i;
    #end
    let by_query = team_sum(vec2f(dot(answer, vec4f(1)), dot(query_squares, vec4f(1))), lanes);
    return by_query.x * inverseSqrt((by_query.y + 1e-6) * $KEY_SIZE);
}
