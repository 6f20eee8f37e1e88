// Zeros for a slot that names no expert.
fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    let pair = row * $CHOSEN + column / $EXPERT_ROWS;
    let slots = ${F}_ids_shape().x;
    let id = ${F}_ids_bits(${F}_ids_index(vec4u(pair % slots, pair / slots, 0, 0)));
    return select(vec4f(), a, id < $EXPERTS);
}
