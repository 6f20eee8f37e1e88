// Fills in the tokens that the sampler left in their slots.
fn run(group: u32, lanes: u32) {
    let row = group * $THREADS + thread;
    if (row < $ROWS) {
        let given = given_word(row);
        tokens_set(row, select(given, state_word(slots_word(row) * $STATE_WORDS), given == 0xffffffffu));
    }
}
