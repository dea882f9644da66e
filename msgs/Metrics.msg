# Scores of the current map against the ground truth. A score is NaN if the source has no ground truth for it.

std_msgs/Header header
# True once the source has ended and the scores will not change.
bool final
# The reason for a missing score: the inputs do not overlap in time or space, or their label sets differ.
string problem

# Trajectory error, after rigid alignment to the ground truth.
float64 ate_rmse_m
uint32 ate_pairs
float64 latest_error_m

# Label scores, as fractions.
string label_set
float64 accuracy
float64 miou
float64 fiou
float64 coverage
string protocol
ClassMetrics[] classes
