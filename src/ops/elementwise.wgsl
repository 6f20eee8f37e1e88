fn $F(row: u32, column: u32, live: bool, lanes: u32, a: vec4f,
    #if BINARY
    b: vec4f,
    #end
) -> vec4f {
    let constant = bitcast<f32>(${CONSTANT}u);
    return $EXPRESSION;
}
