#pragma once

#include <map>
#include <string>
#include <vector>

#include "device.hpp"

using Bytes = std::vector<char>;

/// The compiled programs of a model. Its weights and its state stay on the device.
class Runner {
 public:
  /// The model must outlive it.
  Runner(const Model& model, int device);

  /// Runs one step, and returns what it computed. Both lists go by name.
  std::map<std::string, Bytes> run(const Program& program, const std::map<std::string, Bytes>& inputs);

 private:
  struct Step {
    Executable executable;
    /// Of its inputs and outputs.
    std::map<std::string, DeviceMemory> memory;
  };

  void load_weights(const Model& model);
  void add_step(const Program& program, const Model& model);
  void upload_input(const Port& port, const Bytes& bytes, const DeviceMemory& memory) const;

  Device device_;
  std::map<std::string, Step> steps_;
  std::map<std::string, DeviceMemory> resident_;
  /// A step writes the new state here. Then the two copies change places.
  std::map<std::string, DeviceMemory> next_state_;
};
