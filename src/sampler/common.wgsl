// The layouts of sampler.h.
struct Settings {
    temperature: f32,
    top_p: f32,
    log_min_p: f32,
    penalty: f32,
    top_k: u32,
    seed: vec2u,
    adjusted: bool,
    presence: f32,
    frequency: f32,
    masked: bool,
}

fn read_settings(slot: u32) -> Settings {
    let start = slot * ${SETTINGS_WORDS / 4};
    let reals = bitcast<vec4f>(settings_vec4(start));
    let integers = settings_vec4(start + 1);
    let more = settings_vec4(start + 2);
    return Settings(reals.x, reals.y, reals.z, reals.w, integers.x, integers.yz, integers.w != 0,
        bitcast<f32>(more.x), bitcast<f32>(more.y), more.z != 0);
}

const SETTINGS_MASK = 12;

const STATE_TOKEN = 0;
const STATE_POSITION = 1;
const STATE_RECENT = 4;
const STATE_ADJUSTMENTS = ${4 + RECENT};
const STATE_SEEN = ${4 + RECENT + CHUNKS * CHUNK};

fn slot_of(row: u32) -> u32 {
    return min(targets_word(row) & 0xffff, ${SLOTS - 1});
}

// A row of the scan's result: each token's rank, then each chunk's highest.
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
