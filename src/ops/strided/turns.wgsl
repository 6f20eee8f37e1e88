// The cosine and sine of an angle. WGSL promises little for angles past half a turn.
fn ${PREFIX}turned(radians: f32) -> vec2f {
    let turns = radians * 0.15915494309;
    let angle = (turns - round(turns)) * 6.283185307;
    return vec2f(cos(angle), sin(angle));
}
