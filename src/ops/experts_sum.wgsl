// Adds up a token's experts. One with no weight was never computed.
#include kernel/quads.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let row = min(at.row, ${ROWS - 1});
    var sum = vec4f();
    #for slot in CHOSEN
    let weight$slot = choices_word(row * ${2 * CHOSEN} + ${CHOSEN + slot});
    sum += select(vec4f(), x_load(row, ${slot * QUADS * 4} + at.column), weight$slot != 0);
    #end
    emit(at.row, at.column, true, lanes, sum);
}
