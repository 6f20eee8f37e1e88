fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    return a * (1 + bitcast<f32>(${STRENGTH}u) * log(1 + f32(${F}_positions_word(row) / $PERIOD)));
}
