// Checks what kernels assume and WGSL does not promise. findings[0] is 0, which the compiler cannot know.
@group(0) @binding(0) var<storage, read_write> findings: array<u32, 4>;

@compute @workgroup_size($THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    #if SUBGROUPS
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    #end
) {
    #if SUBGROUPS
    // A subgroup is a run of adjacent threads, in order.
    var as_assumed = lanes >= 4 && lane == thread % lanes;
    for (var apart = 1u; apart < min(lanes, $THREADS); apart *= 2) {
        let partner = subgroupShuffleXor(thread, apart);
        as_assumed &= partner == (thread ^ apart);
    }
    if (!as_assumed) {
        findings[1] = 1;
    }
    findings[2] = lanes;
    #end
    #if LOOPS
    var rounds = 0u;
    for (let wanted = findings[0] + $LOOPS; rounds < wanted; rounds++) {}
    findings[3] = rounds;
    #end
}
