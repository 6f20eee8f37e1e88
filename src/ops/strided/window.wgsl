// A gnl_window over `x`, always with three axes. The fourth number of $WINDOW is its count of taps; that of $IN, $OUT
// and $STEPS is for the channels.

// What the window at `spot` sees through its tap `index % taps` in channel `index / taps`: the value and 1, or zeros.
fn tap(batch: u32, spot: vec3u, index: u32) -> vec2f {
    let window = $WINDOW;
    let stride = $STRIDE.xyz;
    let within = vec3u(index, index / window.x, index / window.x / window.y) % window.xyz;
    let shift = within * $DILATION.xyz - $PADDING.xyz;
    #if TRANSPOSED
    let at = vec4u((spot - shift) / stride, index / window.w);
    let seen = all(at < $IN) & all(at.xyz * stride == spot - shift);
    #else
    let at = vec4u(spot * stride + shift, index / window.w);
    let seen = all(at < $IN);
    #end
    return select(vec2f(), vec2f(x_element(select(0, dot(at, $STEPS) + batch * $BATCH_STEP, seen)), 1), seen);
}
