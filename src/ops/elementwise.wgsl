fn $F(row: u32, column: u32,
    #if OPERANDS > 0
    a: vec4f,
    #end
    #if OPERANDS > 1
    b: vec4f,
    #end
) -> vec4f {
    ${CONSTANTS}return $EXPRESSION;
}
