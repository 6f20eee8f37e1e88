// wgpu's dialect of matrices.wgsl. Its arrays hold the matrices' own types: in fours, or singly with $SCALAR_MATRICES.
alias Left = coop_mat${M}x$M<f16, A>;
alias Right = coop_mat${M}x$M<f16, B>;
alias Sums = coop_mat${M}x$M<f32, C>;

#let PER_QUAD = 1 + 3 * SCALAR_MATRICES
#define halves array<Halves, ${2 * PER_QUAD} * ($A)>
#define floats array<Floats, $PER_QUAD * ($A)>
#define load_left coopLoadT<Left>(&staged[($A) * ${2 * PER_QUAD}], u32($B) * ${2 * PER_QUAD})
#define load_right coopLoadT<Right>(&staged[($A) * ${2 * PER_QUAD}], u32($B) * ${2 * PER_QUAD})
#define load_right_turned coopLoad<Right>(&staged[($A) * ${2 * PER_QUAD}], u32($B) * ${2 * PER_QUAD})
#define multiply_add coopMultiplyAdd($A, $B, $C)
#define spill coopStoreT($C, &spilled[($A) * $PER_QUAD], u32($B) * $PER_QUAD)
#define load_sums coopLoadT<Sums>(&spilled[($A) * $PER_QUAD], u32($B) * $PER_QUAD)

#if SCALAR_MATRICES
alias Halves = f16;
alias Floats = f32;

fn stage_chunk(place: u32, chunk: vec4u) {
    #for i in 8
    staged[place * 8 + $i] = bitcast<vec2h>(chunk[${i / 2}])[${i % 2}];
    #end
}

fn spilled_quad(place: u32) -> vec4f {
    return vec4f(spilled[place * 4], spilled[place * 4 + 1], spilled[place * 4 + 2], spilled[place * 4 + 3]);
}

fn set_spilled_quad(place: u32, quad: vec4f) {
    #for i in 4
    spilled[place * 4 + $i] = quad[$i];
    #end
}
#else
alias Halves = vec4h;
alias Floats = vec4f;

fn stage_chunk(place: u32, chunk: vec4u) {
    staged[place * 2] = bitcast<vec4h>(chunk.xy);
    staged[place * 2 + 1] = bitcast<vec4h>(chunk.zw);
}

fn spilled_quad(place: u32) -> vec4f {
    return spilled[place];
}

fn set_spilled_quad(place: u32, quad: vec4f) {
    spilled[place] = quad;
}
#end
