uint16 id
string name
# Red, green, blue.
uint8[3] color
