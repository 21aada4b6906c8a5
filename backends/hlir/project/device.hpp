// Enflame's compiler and runtime. A call that fails throws, and one that fails in cleaning up is reported.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model.hpp"
#include "tops/tops_ext.h"
#include "tops/tops_runtime.h"

/// Whether freeing or destroying anything has failed.
bool cleanup_failed();

using DeviceMemory = std::shared_ptr<void>;

/// One device and one stream. Each function returns when its work is done.
class Device {
 public:
  explicit Device(int index);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  static DeviceMemory allocate(size_t bytes);
  void upload(const DeviceMemory& target, const void* source, size_t bytes) const;
  void download(void* target, const DeviceMemory& source, size_t bytes) const;
  void launch(topsExecutable_t executable, std::vector<void*> inputs, std::vector<void*> outputs) const;

 private:
  topsStream_t stream_{};
};

/// A compiled program.
class Executable {
 public:
  /// Fails unless the result has the inputs and outputs that the program lists.
  Executable(const Program& program, const std::vector<std::string>& options);

  topsExecutable_t get() const { return *handle_; }

 private:
  std::shared_ptr<topsExecutable_t> handle_;
};

/// The module as the builder prints it.
std::string module_text(const Program& program);
