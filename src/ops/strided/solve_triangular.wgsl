// Forward substitution, with a thread for each column of `b`.
fn run(group: u32, lanes: u32) {
    let index = group * $THREADS + thread;
    let size = b_shape();
    let p = vec4u(index % size.x, 0, index / size.x % size.z, index / size.x / size.z);
    if (p.w >= size.w) {
        return;
    }
    for (var row = 0u; row < size.y; row++) {
        var sum = 0.0;
        for (var known = 0u; known < row; known++) {
            sum += a_at(vec4u(known, row, p.zw)) * out_at(vec4u(p.x, known, p.zw));
        }
        let solved = (b_at(vec4u(p.x, row, p.zw)) - sum) / a_at(vec4u(row, row, p.zw));
        out_put(vec4u(p.x, row, p.zw), solved);
    }
}
