// Defines `fn $REDUCE(value, lanes)`: the sum, or with $MAXIMUM the maximum, of a $VALUE over each team of $MEMBERS
// adjacent threads. Every thread must call it, and gets its team's result. $MEMBERS is a power of two.
fn ${REDUCE}_join(a: $VALUE, b: $VALUE) -> $VALUE {
    #if MAXIMUM
    return max(a, b);
    #else
    return a + b;
    #end
}

// Subgroups have at least 4 lanes.
#let EXCHANGES = MEMBERS > 4 || (MEMBERS > 1 && !SUBGROUPS)
#if EXCHANGES
var<workgroup> ${REDUCE}_shared: array<$VALUE, $THREADS>;
#end

fn $REDUCE(value: $VALUE, lanes: u32) -> $VALUE {
    var total = value;
    #if SUBGROUPS
    #for step in min(log2(MEMBERS), 7)
    if (lanes > ${1 << step}) {
        total = ${REDUCE}_join(total, subgroupShuffleXor(total, ${1 << step}u));
    }
    #end
    #if EXCHANGES
    if (lanes < $MEMBERS) {
        ${REDUCE}_shared[thread] = total;
        workgroupBarrier();
        let first = thread - thread % $MEMBERS;
        total = ${REDUCE}_shared[first];
        for (var member = lanes; member < $MEMBERS; member += lanes) {
            total = ${REDUCE}_join(total, ${REDUCE}_shared[first + member]);
        }
        workgroupBarrier();
    }
    #end
    #elif EXCHANGES
    // Each round joins up to 8 values, which lie APART.
    #for round in ceil_div(log2(MEMBERS), 3)
    #let APART = 1 << 3 * round
    #let JOINED = min(MEMBERS / APART, 8)
    {
        ${REDUCE}_shared[thread] = total;
        workgroupBarrier();
        let first = thread - thread % ${APART * JOINED};
        total = ${REDUCE}_shared[first];
        #for i in JOINED - 1
        total = ${REDUCE}_join(total, ${REDUCE}_shared[first + ${(i + 1) * APART}]);
        #end
        workgroupBarrier();
    }
    #end
    #end
    return total;
}
