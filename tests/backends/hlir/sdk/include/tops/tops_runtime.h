#pragma once

#include <cstddef>

enum topsError_t { topsSuccess, topsErrorInvalidValue };
enum topsMemcpyKind { topsMemcpyHostToDevice = 1, topsMemcpyDeviceToHost };
using topsStream_t = struct Stream*;

topsError_t topsInit(unsigned flags);
topsError_t topsSetDevice(int device);
topsError_t topsStreamCreate(topsStream_t* stream);
topsError_t topsStreamSynchronize(topsStream_t stream);
topsError_t topsStreamDestroy(topsStream_t stream);
topsError_t topsMalloc(void** memory, size_t size);
topsError_t topsFree(void* memory);
topsError_t topsMemcpyAsync(void* target, const void* source, size_t size, topsMemcpyKind kind,
                            topsStream_t stream);
