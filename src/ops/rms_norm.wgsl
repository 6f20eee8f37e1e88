// A workgroup per row. Rows of a few quads per thread stay in registers.
#let STEPS = ceil_div(COLUMNS, THREADS * 4)
#let IN_REGISTERS = STEPS <= 4

fn padded_quad(row: u32, column: u32) -> vec4f {
    return select(vec4f(), x_load(row, column), column + vec4u(0, 1, 2, 3) < vec4u($COLUMNS));
}

fn run(row: u32, lanes: u32) {
    var squares = 0.0;
    #if IN_REGISTERS
    #for s in STEPS
    let quad$s = padded_quad(row, ${s * THREADS * 4} + thread * 4);
    squares += dot(quad$s, quad$s);
    #end
    #else
    for (var column = thread * 4; column < $COLUMNS; column += ${THREADS * 4}) {
        let quad = padded_quad(row, column);
        squares += dot(quad, quad);
    }
    #end
    let scale = inverseSqrt(row_sum(squares, lanes) / $COLUMNS + bitcast<f32>(${EPSILON}u));
    #if IN_REGISTERS
    #for s in STEPS
    emit(row, ${s * THREADS * 4} + thread * 4, true, lanes, quad$s * scale);
    #end
    #else
    for (var first = 0u; first < $COLUMNS; first += ${THREADS * 4}) {
        emit(row, first + thread * 4, true, lanes, x_load(row, first + thread * 4) * scale);
    }
    #end
}
