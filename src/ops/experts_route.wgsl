// A workgroup per token. Each expert counts those that beat it, and so finds its own place among the chosen.
#let QUADS = ceil_div(EXPERTS, 4)

var<workgroup> orders: array<vec4u, $QUADS>;
var<workgroup> best: array<u32, $CHOSEN>;
var<workgroup> best_logits: array<f32, $CHOSEN>;

// Integers in the order of the floats. Even a NaN has its place, so that every place is filled.
fn order_of(logits: vec4f) -> vec4u {
    let bits = bitcast<vec4u>(logits);
    return select(bits | vec4u(0x80000000), ~bits, bits >= vec4u(0x80000000));
}

fn run(row: u32, lanes: u32) {
    for (var quad = thread; quad < $QUADS; quad += $THREADS) {
        let exists = quad * 4 + vec4u(0, 1, 2, 3) < vec4u($EXPERTS);
        orders[quad] = select(vec4u(), order_of(logits_load(row, quad * 4)), exists);
    }
    workgroupBarrier();
    for (var expert = thread; expert < $EXPERTS; expert += $THREADS) {
        let logit = logits_element(logits_row(row) + expert);
        let own = order_of(vec4f(logit));
        var beaten = vec4u();
        for (var first = 0u; first < $QUADS; first += 8) {
            #for i in min(QUADS, 8)
            #if QUADS > 8 && QUADS % 8
            if (first + $i < $QUADS)
            #end
            {
                let others = orders[first + $i];
                let earlier = (first + $i) * 4 + vec4u(0, 1, 2, 3) < vec4u(expert);
                beaten += vec4u(select(others > own, others >= own, earlier));
            }
            #end
        }
        let place = beaten.x + beaten.y + beaten.z + beaten.w;
        if (place < $CHOSEN) {
            best[place] = expert;
            best_logits[place] = logit;
        }
    }
    workgroupBarrier();

    for (var place = thread; place < $CHOSEN; place += $THREADS) {
        let top = best_logits[0];
        var total = 0.0;
        #if NORMALIZED
        #for i in CHOSEN
        total += exp(best_logits[$i] - top);
        #end
        #else
        for (var expert = 0u; expert < $EXPERTS; expert++) {
            total += exp(logits_element(logits_row(row) + expert) - top);
        }
        #end
        let at_hand = best[place] - $FIRST < $COUNT;
        var weight = exp(best_logits[place] - top) / total;
        #if SCALED
        weight *= scales_element(scales_row(0) + best[place]);
        #end
        choices_set(row * ${2 * CHOSEN} + place, select(0, best[place] - $FIRST, at_hand));
        choices_set(row * ${2 * CHOSEN} + $CHOSEN + place, select(0, bitcast<u32>(weight), at_hand));
    }
}
