# The stamp is that of the last processed frame.
std_msgs/Header header

# "waiting", "tracking", "lost", "paused", "apart" (in a submap that is not yet merged with the main map),
# "degenerate" (the scene leaves a direction of motion unobserved, and the pose follows the motion prior along it)
# or "blind" (dead reckoning from the source's poses because visual tracking failed).
string tracking

# Frame counts.
uint32 frames
# Frames with a pose.
uint32 tracked
# Subsets of tracked: frames in unmerged submaps, and dead-reckoned frames in the main map.
uint32 apart
uint32 blind
uint32 dropped
uint32 unreadable
uint32 labelled

uint32 surfels
uint32 keyframes
uint32 loops
uint32 pieces
# Map memory that counts against the memory budget.
float64 map_mb
# Mean wall time per frame, excluding decoding and segmentation.
float64 map_ms
string label_set
# False if the poses come from the source instead of the tracker.
bool own_odometry
bool finished
