// Keeps an operand of a product within the range of f16. It is staged times a `power` of two. `reach` bounds the size of
// this thread's values, before that.
var<private> power = 1.0;
var<private> reach: f32;
var<workgroup> tile_reach: atomic<u32>;

fn begin_reach() {
    if (thread == 0) {
        atomicStore(&tile_reach, 0);
    }
}

// False if the tile's values were too large or too small for f16, as hardly any are. They will fit the next time.
fn fits_halves() -> bool {
    atomicMax(&tile_reach, bitcast<u32>(reach));
    let size = bitcast<f32>(workgroupUniformLoad(&tile_reach));
    if (size == 0 || (size > 0x1p-14 && size < 65504)) {
        return true;
    }
    power = bitcast<f32>(min(268 - (bitcast<u32>(size) >> 23), 253) << 23);
    return false;
}
