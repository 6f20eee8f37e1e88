alias ${W}_Packed = vec4u;

fn ${W}_fetch(index: u32) -> vec4u {
    return ${W}_vec4(index);
}

fn ${W}_decode(packed: vec4u, index: u32) -> Piece {
    let even = bitcast<vec4f>(packed << vec4u(16));
    let odd = bitcast<vec4f>(packed & vec4u(0xffff0000));
    return Piece(vec4f(even.x, odd.x, even.y, odd.y), vec4f(even.z, odd.z, even.w, odd.w));
}
