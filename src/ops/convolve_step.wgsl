// A convolution's state is a ring of inputs by position. It has a place more than the past needs, so that one token
// can be stored while other workgroups still read its past.
struct Past {
    #for j in TAPS - 1
    back$j: vec4f,
    #end
}

fn ring_place(position: u32, column: u32) -> u32 {
    return position % $TAPS * $CHANNELS + column;
}

// The input `back` + 1 positions before `position`.
fn recall(slot: u32, position: u32, back: u32, column: u32) -> vec4f {
    return select(vec4f(), state_load(slot, ring_place(position + ${TAPS - 1} - back, column)), position > back);
}

fn keep_past(slot: u32, position: u32, column: u32, past: Past) {
    #for j in TAPS - 1
    state_store(slot, ring_place(position + ${TAPS - 1 - j}, column), past.back$j);
    #end
}

fn convolve(column: u32, latest: vec4f, past: Past) -> vec4f {
    #for i in TAPS
    let taps$i = constants_load(0, column * $TAPS + ${4 * i});
    #end
    var sum = vec4f();
    #for t in TAPS
    let tap$t = vec4f(
        #for c in 4
        taps${(c * TAPS + t) / 4}[${(c * TAPS + t) % 4}],
        #end
    );
    #if t == TAPS - 1
    sum += tap$t * latest;
    #else
    sum += tap$t * past.back${TAPS - 2 - t};
    #end
    #end
    return sum;
}
