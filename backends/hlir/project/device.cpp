#include "device.hpp"

#include <cstdio>
#include <stdexcept>

#include "scope.hpp"
#include "tops_graph_compiler.h"

namespace {

bool any_cleanup_failed = false;

bool succeeded(topsError_t code) { return code == topsSuccess; }
bool succeeded(topsgraphResult code) { return code == TOPS_GRAPH_SUCCESS; }

template <class Code>
void check(Code code, const char* call) {
  if (!succeeded(code)) throw std::runtime_error(call + (" failed with code " + std::to_string(code)));
}

template <class Code>
void check_cleanup(Code code, const char* call) {
  if (succeeded(code)) return;
  std::fprintf(stderr, "model: %s failed with code %d\n", call, static_cast<int>(code));
  any_cleanup_failed = true;
}

std::vector<char> compile(const Program& program, const std::vector<std::string>& options) {
  Scope scope;
  program.build(scope);
  const auto built = scope.handle()->GetModule();
  topsgraphProgram compiled{};
  check(topsgraphCreateProgramFromModule(&compiled, built.get()), "topsgraphCreateProgramFromModule");
  const std::shared_ptr<topsgraphProgram> destroyer(&compiled, [](topsgraphProgram* done) {
    check_cleanup(topsgraphDestroyProgram(done), "topsgraphDestroyProgram");
  });

  std::vector<const char*> words(options.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = options[i].c_str();
  check(topsgraphCompileProgram(compiled, static_cast<int>(words.size()), words.data()),
        "topsgraphCompileProgram");
  size_t size = 0;
  check(topsgraphGetBinSize(compiled, &size), "topsgraphGetBinSize");
  std::vector<char> binary(size);
  check(topsgraphGetBin(compiled, binary.data()), "topsgraphGetBin");
  return binary;
}

template <class Query>
bool has_ports(topsExecutable_t executable, Query count_query, Query sizes_query,
               const std::vector<Port>& ports) {
  uint64_t count = 0;
  check(topsExecutableQueryInfo(executable, count_query, &count), "topsExecutableQueryInfo");
  if (count != ports.size()) return false;
  std::vector<uint64_t> sizes(count);
  check(topsExecutableQueryInfo(executable, sizes_query, sizes.data()), "topsExecutableQueryInfo");
  for (size_t i = 0; i < count; ++i) {
    if (sizes[i] != ports[i].bytes) return false;
  }
  return true;
}

}  // namespace

bool cleanup_failed() { return any_cleanup_failed; }

Device::Device(int index) {
  check(topsInit(0), "topsInit");
  check(topsSetDevice(index), "topsSetDevice");
  check(topsStreamCreate(&stream_), "topsStreamCreate");
}

Device::~Device() { check_cleanup(topsStreamDestroy(stream_), "topsStreamDestroy"); }

DeviceMemory Device::allocate(size_t bytes) {
  void* memory = nullptr;
  check(topsMalloc(&memory, bytes), "topsMalloc");
  return {memory, [](void* unused) { check_cleanup(topsFree(unused), "topsFree"); }};
}

void Device::upload(const DeviceMemory& target, const void* source, size_t bytes) const {
  check(topsMemcpyAsync(target.get(), source, bytes, topsMemcpyHostToDevice, stream_), "topsMemcpyAsync");
  check(topsStreamSynchronize(stream_), "topsStreamSynchronize");
}

void Device::download(void* target, const DeviceMemory& source, size_t bytes) const {
  check(topsMemcpyAsync(target, source.get(), bytes, topsMemcpyDeviceToHost, stream_), "topsMemcpyAsync");
  check(topsStreamSynchronize(stream_), "topsStreamSynchronize");
}

// Programs share their weights and state, so all of them use the device's default resource.
void Device::launch(topsExecutable_t executable, std::vector<void*> inputs,
                    std::vector<void*> outputs) const {
  check(topsLaunchExecutableV2(executable, nullptr, inputs.data(), inputs.size(), nullptr, nullptr,
                               outputs.data(), outputs.size(), stream_),
        "topsLaunchExecutableV2");
  check(topsStreamSynchronize(stream_), "topsStreamSynchronize");
}

Executable::Executable(const Program& program, const std::vector<std::string>& options) {
  const std::vector<char> binary = compile(program, options);
  topsExecutable_t created{};
  check(topsCreateExecutable(&created, binary.data(), binary.size()), "topsCreateExecutable");
  handle_.reset(new topsExecutable_t(created), [](const topsExecutable_t* done) {
    check_cleanup(topsDestroyExecutable(*done), "topsDestroyExecutable");
    delete done;
  });
  if (!has_ports(created, topsExecutableInfoInputCount, topsExecutableInfoInputSizeList, program.inputs) ||
      !has_ports(created, topsExecutableInfoOutputCount, topsExecutableInfoOutputSizeList, program.outputs)) {
    throw std::runtime_error("the compiler gave " + program.name +
                             " other inputs or outputs than the manifest's");
  }
}

std::string module_text(const Program& program) {
  Scope scope;
  program.build(scope);
  return scope.handle()->GetModuleStr();
}
