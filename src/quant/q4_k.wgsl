struct ${W}_Packed {
    nibbles: vec4u,
    header: vec4u,
}

fn ${W}_fetch(index: u32) -> ${W}_Packed {
    return ${W}_Packed(${W}_vec4(index), ${W}_vec4($PLANE1 + index / 8));
}

fn ${W}_decode(packed: ${W}_Packed, index: u32) -> Piece {
    let d = unpack2x16float(packed.header.x);
    let fields = select(packed.header.y, packed.header.z, (index & 4) != 0) >> (index % 4 * 8);
    let minimum = ((fields >> 6) & 3) | (((packed.header.w >> (index % 8 * 4)) & 15) << 2);
    let bottom = vec4u(0x0f0f0f0f);
    let low = packed.nibbles & bottom;
    let high = (packed.nibbles >> vec4u(4)) & bottom;
    return Piece(low, high, vec2f(d.x * f32(fields & 63)), -d.y * f32(minimum));
}
