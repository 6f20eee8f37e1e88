fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    let first = row * ${2 * CHOSEN};
    var sum = a;
    #for slot in CHOSEN
    sum += ${F}_biases_load(0, ${F}_choices_word(first + $slot) * $COLUMNS + column) *
        bitcast<f32>(${F}_choices_word(first + ${CHOSEN + slot}));
    #end
    return sum;
}
