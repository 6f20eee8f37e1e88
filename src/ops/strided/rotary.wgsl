// A gnl_rotary_desc. Adjacent pairs join the kernel before them.
#include ops/strided/turns.wgsl

// The cosine and sine, times the magnitude.
fn ${PREFIX}rotation(token: u32, pair: u32) -> vec2f {
    var section = 0u;
    var steps = pair;
    #if KIND >= 2
    let sections = $SECTIONS;
    let sector = pair % dot(sections, vec4u(1));
    #if KIND == 3
    section = select(3, sector % 3, sector < 3 * sections[sector % 3]);
    #else
    let starts = vec4u(0, sections.x, sections.x + sections.y, sections.x + sections.y + sections.z);
    section = u32(sector >= starts.y) + u32(sector >= starts.z) + u32(sector >= starts.w);
    #if KIND == 4
    steps = sector - starts[section];
    #end
    #end
    #end
    var frequency = exp2(f32(steps) * from_bits($LOG_STEP));
    #if DIVISORS
    frequency /= ${PREFIX}divisors_element(pair);
    #end
    let ramp = saturate((f32(pair) - from_bits($RAMP_START)) / from_bits($RAMP_LENGTH));
    frequency *= mix(from_bits($SLOWDOWN), 1, (1 - ramp) * from_bits($SPARED));
    let position = bitcast<i32>(${PREFIX}positions_word(section * $TOKENS + token));
    return ${PREFIX}turned(f32(position) * frequency) * vec2f(from_bits($COSINE_SCALE), from_bits($SINE_SCALE));
}

#if KIND == 0
fn ${F}_turn(token: u32, column: u32, two: vec2f) -> vec2f {
    let within = column % $HEAD_SIZE - $FIRST;
    let by = ${F}_rotation(token, min(within, $COLUMNS - 1) / 2);
    return select(two, vec2f(two.x * by.x - two.y * by.y, two.x * by.y + two.y * by.x), within < $COLUMNS);
}

fn $F(row: u32, column: u32, a: vec4f) -> vec4f {
    let token = row / $TOKEN_ROWS % $TOKENS;
    return vec4f(${F}_turn(token, column, a.xy), ${F}_turn(token, column + 2, a.zw));
}
#else
#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let within = p.x % $HEAD_SIZE - $FIRST;
    let half = $COLUMNS / 2;
    if (within >= $COLUMNS) {
        return x_at(p);
    }
    let second = within >= half;
    let other = x_at(vec4u(select(p.x + half, p.x - half, second), p.yzw));
    return dot(vec2f(x_at(p), select(-other, other, second)), rotation(p[$TOKEN_AXIS], within % half));
}
#end
