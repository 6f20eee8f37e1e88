// A thread rounds 32 values to a block of Q8_0 ($BYTES), Q4_1 ($OFFSET) or Q4_0, in the planes of their `repack`.
#include ops/nan.wgsl
#include ops/strided/gather/row_ids.wgsl

fn packed(levels: vec4f) -> u32 {
    return dot(bitcast<vec4u>(vec4i(levels)) & vec4u(255), vec4u(1, 0x100, 0x10000, 0x1000000));
}

fn run(group: u32, lanes: u32) {
    let at = group * $THREADS + thread;
    let per_row = x_shape().x / 32;
    let row = encode_table_row(at / per_row);
    if (at >= $BLOCKS || row >= $TABLE_ROWS) {
        return;
    }
    #for j in 8
    let v$j = x_load(at / per_row, at % per_row * 32 + ${4 * j});
    #end
    let highs = max(max(max(v0, v1), max(v2, v3)), max(max(v4, v5), max(v6, v7)));
    let lows = min(min(min(v0, v1), min(v2, v3)), min(min(v4, v5), min(v6, v7)));
    let high = max(max(highs.x, highs.y), max(highs.z, highs.w));
    let low = min(min(lows.x, lows.y), min(lows.z, lows.w));
    #if BYTES
    let scale = max(high, -low) / 127;
    #elif OFFSET
    let scale = (high - low) / 15;
    #else
    // The first value of the largest magnitude becomes -8.
    var extreme = 0.0;
    #for j in 32
    extreme = select(extreme, v${j / 4}[${j % 4}], abs(v${j / 4}[${j % 4}]) > abs(extreme));
    #end
    let scale = extreme / -8;
    #end
    let inverse = select(0, 1 / scale, scale != 0);
    let block = row * per_row + at % per_row;

    #for j in 8
    #if BYTES
    let word$j = packed(trunc(v$j * inverse + sign(v$j) * 0.49999997));
    #elif OFFSET
    let word$j = packed(min((v$j - low) * inverse + 0.5, vec4f(15)));
    #else
    let word$j = packed(min(v$j * inverse + 8.5, vec4f(15))) ^ 0x08080808;
    #end
    #end
    #for j in 4
    #if BYTES
    planes_set(block * 4 + $j, word$j);
    planes_set($SECOND_PLANE + block * 4 + $j, word${j + 4});
    #else
    planes_set(block * 4 + $j, word$j | (word${j + 4} << 4));
    #end
    #end

    var header = pack2x16float(clamp(vec2f(scale, low), vec2f(-65504), vec2f(65504)));
    // A NaN makes the scale one, and so the whole block.
    #for j in 8
    header = select(header, 0x7e00, any(is_nan(v$j)));
    #end
    #if BYTES
    planes_set_half($THIRD_PLANE * 2 + block, header & 0xffff);
    #elif OFFSET
    planes_set($SECOND_PLANE + block, header);
    #else
    planes_set_half($SECOND_PLANE * 2 + block, header & 0xffff);
    #end
}
