fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    let up_rows = min(column + vec4u(0, 1, 2, 3), vec4u(${UP_ROWS - 1}));
    var sum = a;
    for (var rank = 0u; rank < $RANK; rank += 4) {
        sum += ${F}_lowered_load(row, rank) * mat4x4f(
            #for i in 4
            ${F}_up_load(up_rows[$i], rank),
            #end
        );
    }
    return sum;
}
