// Reads memory, or multiplies in $CHAINS independent chains. The result is kept only so that no work is left out.
fn run(group: u32, lanes: u32) {
    var result = 0u;
    #if READS
    for (var i = 0u; i < $ROUNDS; i++) {
        let four = memory_vec4((group * $ROUNDS + i) * $THREADS + thread);
        result += four.x ^ four.y ^ four.z ^ four.w;
    }
    #else
    let seed = memory_word(thread) + thread;
    let factor = f32(seed) * 1e-4;
    #for c in CHAINS
    #if PACKED
    var sum$c = i32(seed + $c);
    #else
    var sum$c = f32(seed + $c);
    #end
    #end
    for (var i = 0u; i < $ROUNDS; i++) {
        #for c in 4 * CHAINS
        #if PACKED
        sum${c % CHAINS} += dot4I8Packed(bitcast<u32>(sum${(c + CHAINS / 2) % CHAINS}), seed);
        #else
        sum${c % CHAINS} = fma(sum${c % CHAINS}, factor, 1);
        #end
        #end
    }
    #for c in CHAINS
    result ^= bitcast<u32>(sum$c);
    #end
    #end
    if (result == 0x12345678) {
        out_set(0, result);
    }
}
