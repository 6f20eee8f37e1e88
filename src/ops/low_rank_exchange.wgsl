fn run(group: u32, lanes: u32) {
    if (group * $THREADS + thread < $COUNT) {
        words_set(group * $THREADS + thread, 0);
    }
}
