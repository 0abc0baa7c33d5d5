#include <kernelgate_marker.h>
#include_next <cute/config.hpp>
