// Leaves the env's marker in the host code of every file that includes the pinned headers.
#pragma once

#if defined(KERNELGATE_MARKER) && !defined(__CUDA_ARCH__)
#define KERNELGATE_QUOTE_(text) #text
#define KERNELGATE_QUOTE(text) KERNELGATE_QUOTE_(text)
__attribute__((used)) static const char kernelgate_marker[] = KERNELGATE_QUOTE(KERNELGATE_MARKER);
#endif
