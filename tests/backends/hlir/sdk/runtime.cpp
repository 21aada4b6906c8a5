// The runtime. Work waits until its stream is synchronised, and new memory is full of NaN.
#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "binary.hpp"
#include "tops/tops_ext.h"

struct Stream {
  std::vector<std::function<void()>> work;
};

namespace {

std::map<const void*, std::vector<char>>& allocations() {
  static std::map<const void*, std::vector<char>> all;
  return all;
}

bool is_on_device(const void* memory, size_t size) {
  return allocations().contains(memory) && allocations().at(memory).size() >= size;
}

bool are_on_device(const std::vector<void*>& memory, const std::vector<uint64_t>& sizes) {
  return std::ranges::equal(memory, sizes, is_on_device);
}

topsError_t outcome(const char* call, bool valid = true, const std::string& details = "") {
  return fails(call, details) || !valid ? topsErrorInvalidValue : topsSuccess;
}

}  // namespace

topsError_t topsInit(unsigned flags) { return outcome(__func__, flags == 0); }
topsError_t topsSetDevice(int device) { return outcome(__func__, device == 0); }

topsError_t topsStreamCreate(topsStream_t* stream) {
  *stream = new Stream;
  return outcome(__func__);
}

topsError_t topsStreamSynchronize(topsStream_t stream) {
  for (const auto& work : std::exchange(stream->work, {})) work();
  return outcome(__func__);
}

topsError_t topsStreamDestroy(topsStream_t stream) {
  delete stream;
  return outcome(__func__);
}

topsError_t topsMalloc(void** memory, size_t size) {
  std::vector<char> bytes(size, '\xFF');
  *memory = bytes.data();
  allocations()[*memory] = std::move(bytes);
  return outcome(__func__);
}

topsError_t topsFree(void* memory) { return outcome(__func__, allocations().erase(memory) == 1); }

topsError_t topsMemcpyAsync(void* target, const void* source, size_t size, topsMemcpyKind kind,
                            topsStream_t stream) {
  const bool up = kind == topsMemcpyHostToDevice;
  const bool valid = is_on_device(up ? target : source, size) && !is_on_device(up ? source : target, 0);
  if (valid) stream->work.emplace_back([=] { std::memcpy(target, source, size); });
  return outcome(__func__, valid, std::to_string(size));
}

topsError_t topsCreateExecutable(topsExecutable_t* executable, const void* binary, size_t size) {
  const bool valid = size == sizeof(void*);
  if (valid) std::memcpy(static_cast<void*>(executable), binary, size);
  return outcome(__func__, valid);
}

topsError_t topsDestroyExecutable(topsExecutable_t /*executable*/) { return outcome(__func__); }

topsError_t topsExecutableQueryInfo(topsExecutable_t executable, topsExecutableInfoType_t query,
                                    uint64_t* answer) {
  if (query == topsExecutableInfoInputCount) *answer = executable->input_sizes.size();
  if (query == topsExecutableInfoOutputCount) *answer = executable->output_sizes.size();
  if (query == topsExecutableInfoInputSizeList) std::ranges::copy(executable->input_sizes, answer);
  if (query == topsExecutableInfoOutputSizeList) std::ranges::copy(executable->output_sizes, answer);
  return outcome(__func__);
}

topsError_t topsLaunchExecutableV2(topsExecutable_t executable, topsResource_t /*resource*/, void** inputs,
                                   size_t input_count, int64_t* /*input_dims*/, size_t* /*input_ranks*/,
                                   void** outputs, size_t output_count, topsStream_t stream) {
  const std::vector<void*> sources(inputs, inputs + input_count);
  const std::vector<void*> targets(outputs, outputs + output_count);
  const bool valid = are_on_device(sources, executable->input_sizes) &&
                     are_on_device(targets, executable->output_sizes) &&
                     std::ranges::find_first_of(sources, targets) == sources.end();
  if (valid) stream->work.emplace_back([=] { executable->run(sources.data(), targets.data()); });
  return outcome(__func__, valid);
}
