// A product that is narrow or small. A team takes four rows of the left matrix and one of the right.
fn run(group: u32, lanes: u32) {
    let wanted = group * ${THREADS / TEAM} + thread / $TEAM;
    let index = min(wanted, $TEAMS - 1);
    let quads = ($M - 1) / 4 + 1;
    let n = index % $N;
    let m = index / $N % quads * 4;
    let batch = index / $N / quads;
    var sum = vec4f();
    for (var k = thread % $TEAM * 8; k < $K; k += ${TEAM * 8}) {
        let x = right(batch, n, k);
        #for r in 4
        let row$r = left(batch, min(m + $r, $M - 1), k);
        sum[$r] += dot(row$r[0], x[0]) + dot(row$r[1], x[1]);
        #end
    }
    sum = team_sum(sum, lanes);
    if (thread % $TEAM == 0 && wanted == index) {
        put(batch, m, n, lanes, sum);
    }
}
