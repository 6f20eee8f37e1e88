// The recurrences of scan.h. A team holds one row of a head's state, a quad to each member, and walks the tokens.
//
//                   state columns 0-3    4-7        ...
//     channel 0     member 0             member 1             team 0
//     channel 1     member 0             member 1             team 1
#let SELECTIVE = KIND == 0
#let RWKV6 = KIND == 1
#let GATED = KIND == 2
#let RWKV7 = KIND == 3
#include ops/nan.wgsl

// The row of a tensor of this size that serves a head, a token and a sequence.
fn row_for(size: vec4u, at: vec3u) -> vec3u {
    #if SELECTIVE
    let head = at.x / (v_shape().y / size.y);
    #else
    let head = at.x % size.y;
    #end
    return vec3u(head, at.y % size.z, at.z / (v_shape().w / size.w));
}

fn run(group: u32, lanes: u32) {
    let index = group * ${THREADS / TEAM} + thread / $TEAM;
    let row = min(index, $TEAMS - 1);
    let size = state_shape().x;
    let column = thread % $TEAM * 4;
    let channel = row % v_shape().x;
    let head = row / v_shape().x % v_shape().y;
    let sequence = row / (v_shape().x * v_shape().y);
    #if SELECTIVE
    let start = min(extra_word(sequence), state_shape().w - 1);
    #else
    let start = sequence;
    #end
    var s = state_four(state_start(vec3u(channel, head, start)), column);

    for (var token = 0u; token < v_shape().z; token++) {
        let at = vec3u(head, token, sequence);
        let q = q_four(q_start(row_for(q_shape(), at)), column);
        let k = k_four(k_start(row_for(k_shape(), at)), column);
        let v = v_at(vec4u(channel, at));
        let decay = decay_four(decay_start(row_for(decay_shape(), at)), column);
        #if !GATED
        let rate = rate_four(rate_start(row_for(rate_shape(), at)), column);
        #end
        #if SELECTIVE
        let step = keeping_nan(rate, select(log(1 + exp(min(rate, vec4f(20)))), rate, rate > vec4f(20)));
        s = s * exp(step * decay) + k * (v * step);
        let read = s;
        #elif RWKV6
        let read = s + k * v * rate;
        s = s * decay + k * v;
        #elif GATED
        s = s * decay + k * v;
        let read = s;
        #elif RWKV7
        let recalled = team_sum(dot(s, rate), lanes);
        s = s * decay + k * v + extra_four(extra_start(row_for(extra_shape(), at)), column) * recalled;
        let read = s;
        #else
        s *= exp(decay);
        s += k * (v - team_sum(dot(s, k), lanes)) * rate;
        let read = s;
        #end
        let y = team_sum(dot(read, q), lanes) * from_bits($SCALE);
        if (index < $TEAMS && column == 0) {
            out_set(((sequence * v_shape().z + token) * v_shape().y + head) * v_shape().x + channel, bitcast<u32>(y));
        }
        let slot = v_shape().z - 1 - token;
        if (index < $TEAMS && column < size && slot < $SNAPSHOTS) {
            let matrix = $OUTPUTS + (slot * $TEAMS + row - channel) * size;
            #for j in 4
            #if RWKV6 || GATED
            out_set(matrix + (column + $j) * v_shape().x + channel, bitcast<u32>(s[$j]));
            #else
            out_set(matrix + channel * size + column + $j, bitcast<u32>(s[$j]));
            #end
            #end
        }
    }
}
