// The start of every shader. `lanes` is the subgroup size. It travels as an argument because a private variable
// would not count as uniform.
#if ENABLE_SUBGROUPS
enable subgroups;
#end
#if USES_MATRICES
enable f16;
#end
#if USES_MATRICES && WGPU_MATRICES
enable wgpu_cooperative_matrix;
// naga cannot tell that `thread / lanes` is the same throughout a subgroup, and has one switch for all such checks.
diagnostic(off, derivative_uniformity);
#elif USES_MATRICES
enable chromium_experimental_subgroup_matrix;
// Nor can Tint.
diagnostic(off, chromium.subgroup_matrix_uniformity);
#end

var<private> thread: u32;
var<private> launched: u32; // workgroups; when they are folded, a few more than were asked for

@compute @workgroup_size($THREADS)
fn main(
    @builtin(local_invocation_index) index: u32,
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) folded: vec3u,
    #if USES_SUBGROUPS
    @builtin(subgroup_size) lanes: u32,
    #end
) {
    #if !USES_SUBGROUPS
    let lanes = 1u;
    #end
    thread = index;
    launched = folded.x * folded.y;
    let group = id.y * folded.x + id.x;
    if (group < $GROUPS) {
        run(group, lanes);
    }
}

// 1, but compilers cannot tell. It keeps them from undoing what a kernel does for speed.
fn opaque_one() -> u32 {
    return min(launched, 1);
}

fn halves_to_floats(words: vec2u) -> vec4f {
    return vec4f(unpack2x16float(words.x), unpack2x16float(words.y));
}

// As an argument, the bits may be those of an infinity, which WGSL refuses in a constant.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}
