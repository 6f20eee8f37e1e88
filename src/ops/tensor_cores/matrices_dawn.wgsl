// Dawn's dialect of matrices.wgsl.
//
// Dawn checks the bounds of each load at run time, which nearly halves the speed, unless it can prove them. So these
// are macros, and places are made, within one function, only of constants, counters that step by one, and results of
// `min`.
alias Left = subgroup_matrix_left<f16, $K, $M>;
alias Right = subgroup_matrix_right<f16, $N, $K>;
alias Sums = subgroup_matrix_result<f32, $N, $M>;

#define halves array<vec4u, $A>
#define floats array<vec4u, $A>
#define load_left subgroupMatrixLoad<Left, row_major>(&staged, $A, u32($B))
#define load_right subgroupMatrixLoad<Right, row_major>(&staged, $A, u32($B))
#define load_right_turned subgroupMatrixLoad<Right, col_major>(&staged, $A, u32($B))
#define multiply_add subgroupMatrixMultiplyAccumulate($A, $B, $C)
#define spill subgroupMatrixStore<row_major>(&spilled, $A, $C, u32($B))
#define load_sums subgroupMatrixLoad<Sums, row_major>(&spilled, $A, u32($B))

fn stage_chunk(place: u32, chunk: vec4u) {
    staged[place] = chunk;
}

fn spilled_quad(place: u32) -> vec4f {
    return bitcast<vec4f>(spilled[place]);
}

fn set_spilled_quad(place: u32, quad: vec4f) {
    spilled[place] = bitcast<vec4u>(quad);
}
