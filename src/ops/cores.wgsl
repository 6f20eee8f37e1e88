// Subgroup matrices. A Left is $M by $K, a Right $K by $N, and their Sums $M by $N. They are loaded from arrays of
// vec4u, and places and strides count those.
alias Left = subgroup_matrix_left<f16, $K, $M>;
alias Right = subgroup_matrix_right<f16, $N, $K>;
alias Sums = subgroup_matrix_result<f32, $N, $M>;

// A team is a subgroup that multiplies. If the device runs smaller ones than it might, those past $TEAMS only load.
#if LANES_VARY
fn team_of(lanes: u32) -> u32 { return thread / lanes; }
#else
fn team_of(lanes: u32) -> u32 { return thread / $LANES; }
#end
