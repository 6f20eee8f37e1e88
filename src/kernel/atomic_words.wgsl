// The raw accessors of kernel/access.wgsl, for a binding in which two threads may each write half of one word, or
// one may read what another writes.
fn buffer_word_$T(i: u32) -> u32 {
    return atomicLoad(&buffer$BINDING[i]);
}

#if WRITTEN
fn ${T}_set(i: u32, word: u32) {
    atomicStore(&buffer$BINDING[$BASE_BYTES / 4 + i], word);
}

// For other workgroups of the same dispatch to read.
fn ${T}_publish(i: u32, word: u32) {
    ${T}_set(i, word);
}

// Counts in units of 16 bits.
fn ${T}_set_half(i: u32, bits: u32) {
    let at = $BASE_BYTES / 2 + i;
    atomicAnd(&buffer$BINDING[at / 2], 0xffff0000u >> (at % 2 * 16));
    atomicOr(&buffer$BINDING[at / 2], bits << (at % 2 * 16));
}
#end
