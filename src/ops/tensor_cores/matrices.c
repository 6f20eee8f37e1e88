#include "ops/tensor_cores/kernels.h"

void tensor_cores_define(kernel *k, uint32_t teams) {
    const gpu_matrices *matrices = &k->caps->matrices;
    k->tensor_cores = true;
    wgsl_set_string(&k->values, "DIALECT", matrices->dialect == MATRICES_WGPU ? "wgpu" : "dawn");
    kernel_set(k, "SCALAR_MATRICES", matrices->m == 8); // Metal's shape, whose loads take no vectors
    kernel_set(k, "M", matrices->m);
    kernel_set(k, "N", matrices->n);
    kernel_set(k, "K", matrices->k);
    kernel_set(k, "TEAMS", teams);
    kernel_set(k, "LANES", matrices->most_lanes);
    kernel_set(k, "LANES_VARY", matrices->fewest_lanes != matrices->most_lanes);
    kernel_expand(k, "ops/tensor_cores/matrices.wgsl");
}
