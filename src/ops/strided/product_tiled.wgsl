// The operands of ops/matmul.wgsl from `left`, `right` and `put`.
#define row_start $A

struct Activations {
    four0: vec4f,
    four1: vec4f,
}

var<private> matrix: u32; // of the batch

fn fetch_w0(row: u32, piece: u32) -> mat2x4f {
    return left(matrix, row, piece * 8);
}

#for j in 2
fn w0_four$j(eight: mat2x4f, index: u32) -> vec4f {
    return eight[$j];
}
#end

fn ${VIA}x_fetch(row: u32, piece: u32) -> Activations {
    let eight = right(matrix, min(row, $RIGHT_ROWS - 1), piece * 8);
    return Activations(eight[0], eight[1]);
}

fn ${VIA}emit(row: u32, column: u32, live: bool, lanes: u32, four: vec4f) {
    put(matrix, column, row, lanes, four);
}
