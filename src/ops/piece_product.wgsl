// A piece of weights times its Activations, after ops/piece_dots.wgsl. Names start with $SEGMENT.
fn ${SEGMENT}dot_piece(w: Piece, x: Activations) -> f32 {
    #if PACKED
    var sum = ${SEGMENT}dot_scaled(w, x) * x.scale;
    #elif INTEGER && !CPU
    // Each byte is the top of an f16's mantissa, beside 1.5. That is taken from the sums, which all rows share.
    var halves = -1.5 * half_sums(x);
    #for j in 4
    let low$j = bytes_to_mantissas(w.low[$j], $SPARE_BITS);
    let high$j = bytes_to_mantissas(w.high[$j], $SPARE_BITS);
    #for i in 4
    halves += vec2f(low$j[$i], high$j[$i]) * vec2f(x.four$j[$i], x.four${j + 4}[$i]);
    #end
    #end
    var sum = dot(halves, w.scale * f32(256u >> $SPARE_BITS));
    #elif INTEGER
    var halves = vec2f();
    #for j in 4
    let low$j = bytes_to_floats(w.low[$j]);
    let high$j = bytes_to_floats(w.high[$j]);
    #for i in 4
    halves += vec2f(low$j[$i], high$j[$i]) * vec2f(x.four$j[$i], x.four${j + 4}[$i]);
    #end
    #end
    var sum = dot(halves, w.scale);
    #else
    var sum = dot(w.low, x.four0) + dot(w.high, x.four1);
    #end
    #for o in OFFSETS
    sum += w.offset[$o] * ${SEGMENT}x_sums(x)[$o];
    #end
    return sum;
}
