std_msgs/Header header

# Frame counts. A skipped frame could not be read. Each repetition of looped playback adds to all three.
uint32 total
uint32 played
uint32 skipped
bool finished
