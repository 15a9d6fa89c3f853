# A position in the input image. The centre of the top left pixel is (0, 0).
float64 x
float64 y
