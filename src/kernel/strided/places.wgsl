// Where a thread of kernel_launch_places works. The last threads get a row past the result's.
struct Quad {
    row: u32,
    column: u32,
}

fn locate(group: u32) -> Quad {
    let quad = group * $THREADS + thread;
    let row = quad / $ROW_QUADS;
    return Quad(row, (quad - row * $ROW_QUADS) * 4);
}

fn result_shape() -> vec4u {
    return $RESULT_SHAPE;
}

// Its last index is past the shape for those last threads.
fn place_of(at: Quad) -> vec4u {
    let shape = result_shape();
    let plane = at.row / shape.y;
    return vec4u(at.column, at.row % shape.y, plane % shape.z, plane / shape.z);
}
