// `GPU(Malloc)` is `cudaMalloc` or `hipMalloc`, in a file that is compiled for each.
#pragma once

#include GPU_HEADER

#define GPU_JOIN_TOKENS(prefix, name) prefix##name
#define GPU_JOIN(prefix, name) GPU_JOIN_TOKENS(prefix, name)
#define GPU(name) GPU_JOIN(GPU_PREFIX, name)
#define GPU_QUOTE_TOKEN(token) #token
#define GPU_QUOTE(token) GPU_QUOTE_TOKEN(token)
#define GPU_RUNTIME GPU_QUOTE(GPU_PREFIX)
