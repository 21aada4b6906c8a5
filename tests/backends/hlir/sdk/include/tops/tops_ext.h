#pragma once

#include <cstdint>

#include "tops_runtime.h"

using topsExecutable_t = struct Binary*;
using topsResource_t = struct Resource*;
enum topsExecutableInfoType_t {
  topsExecutableInfoInputCount,
  topsExecutableInfoOutputCount,
  topsExecutableInfoInputSizeList,
  topsExecutableInfoOutputSizeList
};

topsError_t topsCreateExecutable(topsExecutable_t* executable, const void* binary, size_t size);
topsError_t topsDestroyExecutable(topsExecutable_t executable);
topsError_t topsExecutableQueryInfo(topsExecutable_t executable, topsExecutableInfoType_t query,
                                    uint64_t* answer);
topsError_t topsLaunchExecutableV2(topsExecutable_t executable, topsResource_t resource, void** inputs,
                                   size_t input_count, int64_t* input_dims, size_t* input_ranks,
                                   void** outputs, size_t output_count, topsStream_t stream);
