// Reads `x`, as ops/scaled_halves.wgsl wrote it. Four adjacent threads share a piece.
alias Activations = vec4u;

fn x_fetch(row: u32, piece: u32) -> Activations {
    return x_vec4(min(row, ${X_ROWS - 1}) * ${X_ROW_WORDS / 4} + piece * 4 + thread % 4);
}

fn x_scale(token: u32) -> f32 {
    #if ROUTED
    let row = table_word(token) / $CHOSEN;
    #else
    let row = token;
    #end
    return bitcast<f32>(x_word(min(row, ${X_ROWS - 1}) * $X_ROW_WORDS + $X_SCALE_WORD));
}
