// Runs the checks of the kernels for tensor cores on Dawn, with each size of matrix that the adapter offers.
//
//     node tests/dawn/check.mjs build/tests/check_tensor_cores [all]
//
// `all` adds every other check that can reach those kernels, which takes minutes without a GPU.
import process from "node:process";
import { openWithMatrices } from "./adapter.mjs";
import { Host } from "./host.mjs";

const [program, ...rest] = process.argv.slice(2);
const { device, offered } = await openWithMatrices();
let passed = offered.length > 0;
for (const matrices of offered) {
    process.stderr.write(`matrices of ${matrices.slice(0, 3).join("x")}, subgroups of ${matrices.slice(3).join(" to ")}\n`);
    passed = (await new Host(device).run(program, matrices, ...rest)) && passed;
}
// Dawn keeps Node alive.
process.exit(passed ? 0 : 1);
