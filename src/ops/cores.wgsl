// Subgroup matrices. A Left is $M by $K, a Right $K by $N, and their Sums $M by $N. They are loaded from arrays of
// vec4u, and places and strides count those.
//
// Dawn checks the bounds of each load at run time, which nearly halves the speed, unless it can prove them. So places
// are made, within one function, only of constants, counters that step by one, and results of `min`.
alias Left = subgroup_matrix_left<f16, $K, $M>;
alias Right = subgroup_matrix_right<f16, $N, $K>;
alias Sums = subgroup_matrix_result<f32, $N, $M>;

// A team is a subgroup that multiplies. If the device runs smaller ones than it might, those past $TEAMS only load.
#if LANES_VARY
fn team_of(lanes: u32) -> u32 { return thread / lanes; }
fn multiplies(lanes: u32) -> bool { return team_of(lanes) < $TEAMS; }
#else
fn team_of(lanes: u32) -> u32 { return thread / $LANES; }
fn multiplies(lanes: u32) -> bool { return true; }
#end
