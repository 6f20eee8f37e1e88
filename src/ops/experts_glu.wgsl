fn $F(row: u32, column: u32, a: vec4f, b: vec4f) -> vec4f {
    let choice = row * ${2 * CHOSEN} + column / $HIDDEN;
    var gate = a;
    var up = b;
    #if UP_BIASES
    let at = ${F}_choices_word(choice) * $HIDDEN + column % $HIDDEN;
    gate += ${F}_biases_load(0, at);
    up += ${F}_biases_load(0, $UP_BIASES + at);
    #end
    #if LIMIT
    let limit = vec4f(bitcast<f32>(${LIMIT}u));
    // Unlike min and clamp, these let a NaN through.
    gate = select(gate, limit, gate > limit);
    up = select(up, sign(up) * limit, abs(up) > limit) + 1;
    let sharp = gate * bitcast<f32>(${SHARPNESS}u);
    #elif GELU
    let sharp = gate * (1.5957691216 + 0.0713548163 * min(gate * gate, vec4f(1e4)));
    #else
    let sharp = gate;
    #end
    return gate / (1 + exp(min(-sharp, vec4f(80)))) * up * bitcast<f32>(${F}_choices_word(choice + $CHOSEN));
}
