# The scores of one class, as fractions.

uint16 id
string name
float64 accuracy
float64 iou
# Number of ground-truth points of this class.
uint32 points
