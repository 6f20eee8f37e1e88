// Subgroup matrices, in the dialect of the device. A Left is $M by $K, a Right $K by $N, and their Sums $M by $N.
//
// A kernel declares `staged: $halves(count)`, which counts chunks of 8 halves, and `spilled: $floats(count)`, which
// counts quads of floats. Places and strides count the same. Each dialect's file then defines:
//
//     stage_chunk(place, chunk)               writes a vec4u to `staged`
//     $load_left(place, stride)               from `staged`, where the matrix's rows lie `stride` apart
//     $load_right(place, stride)              the same
//     $load_right_turned(place, stride)       the same for its columns
//     $multiply_add(left, right, sums)
//     $spill(place, stride, sums)             to `spilled`, as threads cannot read a matrix's elements
//     $load_sums(place, stride)               from there
//     spilled_quad(place), set_spilled_quad(place, quad)
#include ops/tensor_cores/matrices_$DIALECT.wgsl

// A team is a subgroup that multiplies. If the device runs smaller ones than it might, those past $TEAMS only load.
#if LANES_VARY
fn team_of(lanes: u32) -> u32 { return thread / lanes; }
fn multiplies(lanes: u32) -> bool { return team_of(lanes) < $TEAMS; }
#else
fn team_of(lanes: u32) -> u32 { return thread / $LANES; }
fn multiplies(lanes: u32) -> bool { return true; }
#end

fn to_halves(low: vec4f, high: vec4f) -> vec4u {
    return vec4u(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}
