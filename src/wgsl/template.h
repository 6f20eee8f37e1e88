// Expands the .wgsl files, which are WGSL with these additions. docs/extending.md explains them.
//
//     $NAME  ${NAME}  ${expression}     a value
//     #let NAME = expression            until the end of the enclosing #if or #for
//     #define name body                 the same for a macro: $name(a, b) is the body, with a for $A and b for $B
//     #if expression ... #elif expression ... #else ... #end
//     #for name in count ... #end       unrolled: loops over private arrays run 10 to 20 times slower
//     #include path                     relative to src/; may contain values
#pragma once

#include "wgsl/values.h"

// Appends the expansion of the embedded file `name` to `out`. Its top-level #lets stay in `values`.
bool wgsl_expand(text *out, const char *name, wgsl_values *values, gnl_error *error);
// The same, for a template held in memory.
bool wgsl_expand_source(text *out, const char *name, const char *source, wgsl_values *values, gnl_error *error);
