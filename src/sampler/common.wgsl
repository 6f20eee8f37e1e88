// The layouts of sampler.h.
struct Settings {
    temperature: f32,
    top_p: f32,
    log_min_p: f32,
    penalty: f32,
    top_k: u32,
    seed: vec2u,
}

fn read_settings() -> Settings {
    let reals = bitcast<vec4f>(settings_vec4(0));
    let integers = settings_vec4(1);
    return Settings(reals.x, reals.y, reals.z, reals.w, integers.x, integers.yz);
}

const STATE_TOKEN = 0;
const STATE_POSITION = 1;
const STATE_FINITE = 2;
const STATE_RECENT = 4;

// The scan's result: each token's rank, then each chunk's highest.
const CHUNK_TOPS = ${CHUNKS * CHUNK};

// A rank is an integer that sorts as its float does. NaN ranks highest, and padding is 0.
const INFINITY_RANK = 0xff800000u;

fn rank_of(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return select(bits | 0x80000000, ~bits, bits > 0x80000000 && bits <= 0xff800000);
}

fn value_of(rank: u32) -> f32 {
    return bitcast<f32>(select(~rank, rank & 0x7fffffff, rank >= 0x80000000));
}
