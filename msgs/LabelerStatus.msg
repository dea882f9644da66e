# The stamp is that of the last labeled map.
std_msgs/Header header

# "waiting", "labelling", "labelled" or "failed".
string state
string method
# Human-readable progress, duration or cause of failure.
string detail

# The label set of the last labeled map; empty before the first.
string label_set
# True if the weights were synthetic ("formula"), so the labels are meaningless.
bool untrained
