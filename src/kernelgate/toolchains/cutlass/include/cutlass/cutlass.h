#include <kernelgate_marker.h>
#include_next <cutlass/cutlass.h>
