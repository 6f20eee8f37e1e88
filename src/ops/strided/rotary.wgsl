// RoPE by a gnl_rotary_desc. Adjacent pairs join the kernel before them.
#include ops/rope.wgsl

// A pair's step, its position, and the bits of its factor.
fn ${PREFIX}motion(token: u32, pair: u32) -> vec3u {
    var section = 0u;
    var rank = pair; // among the frequencies
    #if SECTIONED
    let sections = $SECTIONS;
    let sector = pair % dot(sections, vec4u(1));
    #if INTERLEAVED
    section = select(3, sector % 3, sector < 3 * sections[sector % 3]);
    #else
    let starts = vec4u(0, sections.x, sections.x + sections.y, sections.x + sections.y + sections.z);
    section = u32(sector >= starts.y) + u32(sector >= starts.z) + u32(sector >= starts.w);
    #if VISION
    rank = sector - starts[section];
    #end
    #end
    #end
    var turns = exp2(f32(rank) * from_bits($LOG_STEP)) * from_bits($FIRST_TURNS);
    #if DIVISORS
    turns /= ${PREFIX}divisors_element(pair);
    #end
    let ramp = saturate((f32(pair) - from_bits($RAMP_START)) / from_bits($RAMP_LENGTH));
    turns *= mix(from_bits($SLOWDOWN), 1, (1 - ramp) * from_bits($SPARED));
    let step = i32(round((turns - round(turns)) * 4294967296.0));
    // An integer cannot carry the NaN that a divisor may give, so the factor does.
    let factor = select($MAGNITUDE, 0x7fc00000u, (bitcast<u32>(turns) & 0x7f800000) == 0x7f800000);
    return vec3u(bitcast<u32>(step), ${PREFIX}positions_word(section * $TOKENS + token), factor);
}

#if ADJACENT_PAIRS
fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    let token = row / $TOKEN_ROWS % $TOKENS;
    let within = (column + vec2u(0, 2)) % $HEAD_SIZE - $FIRST;
    let first = ${F}_motion(token, min(within.x, $COLUMNS - 1) / 2);
    let second = ${F}_motion(token, min(within.y, $COLUMNS - 1) / 2);
    let factors = bitcast<vec2f>(vec2u(first.z, second.z));
    let turned = ${F}_turn_pairs(a, vec2u(first.x, second.x), vec2u(first.y, second.y), factors);
    return select(a, turned, within.xxyy < vec4u($COLUMNS));
}
#else
#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let within = p.x % $HEAD_SIZE - $FIRST;
    let half = $COLUMNS / 2;
    if (within >= $COLUMNS) {
        return x_at(p);
    }
    let is_second = within >= half;
    let first = vec4u(select(p.x, p.x - half, is_second), p.yzw);
    let pair = vec2f(x_at(first), x_at(first + vec4u(half, 0, 0, 0)));
    let by = motion(p[$TOKEN_AXIS], within % half);
    let turned = ${F}_turn_pairs(pair.xyxy, by.xx, by.yy, bitcast<vec2f>(by.zz));
    return select(turned.x, turned.y, is_second);
}
#end
