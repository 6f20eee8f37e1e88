// The raw accessors of kernel/access.wgsl, for a binding in which two threads may each write half of one word.
fn buffer_word_$T(i: u32) -> u32 {
    return atomicLoad(&buffer$BINDING[i]);
}

#if WRITTEN
fn ${T}_set(i: u32, word: u32) {
    atomicStore(&buffer$BINDING[$BASE_BYTES / 4 + i], word);
}
#end
