#include "runner.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <stdexcept>

Runner::Runner(const Model& model, int device) : device_(device) {
  if (!model.weights_file.empty()) load_weights(model);
  for (const Program& program : model.programs) add_step(program, model);
}

void Runner::load_weights(const Model& model) {
  std::map<uint64_t, const Port*> by_offset;
  for (const Program& program : model.programs) {
    for (const Port& port : program.inputs) {
      if (port.role == Role::weight) by_offset[port.offset] = &port;
    }
  }
  if (by_offset.empty()) throw std::runtime_error("this model has no weights");
  std::ifstream file(model.weights_file, std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error(model.weights_file + ": cannot open it; give --weights FILE");
  const Port& last = *by_offset.rbegin()->second;
  if (static_cast<uint64_t>(file.tellg()) != last.offset + last.bytes)
    throw std::runtime_error(model.weights_file + ": its size is not that of this model's weights");

  Bytes bytes;
  for (const auto& entry : by_offset) {
    const Port& port = *entry.second;
    bytes.resize(port.bytes);
    file.seekg(static_cast<std::streamoff>(port.offset));
    if (!file.read(bytes.data(), static_cast<std::streamsize>(port.bytes)))
      throw std::runtime_error(model.weights_file + ": cannot read it");
    resident_[port.name] = Device::allocate(port.bytes);
    device_.upload(resident_[port.name], bytes.data(), port.bytes);
  }
}

void Runner::add_step(const Program& program, const Model& model) {
  Step step{Executable(program, model.compile_options), {}};
  for (const Port& port : program.inputs) {
    if (port.role == Role::input) step.memory[port.name] = Device::allocate(port.bytes);
    if (port.role != Role::state || resident_[port.name]) continue;
    resident_[port.name] = Device::allocate(port.bytes);
    next_state_[port.name] = Device::allocate(port.bytes);
    device_.upload(resident_[port.name], Bytes(port.bytes).data(), port.bytes);
  }
  for (const Port& port : program.outputs) {
    if (port.role == Role::output) step.memory[port.name] = Device::allocate(port.bytes);
  }
  steps_.emplace(program.name, std::move(step));
}

// What the device does with an index out of range is not documented.
void Runner::upload_input(const Port& port, const Bytes& bytes, const DeviceMemory& memory) const {
  const std::string subject = std::string("input '") + port.name + "': ";
  if (bytes.size() != port.bytes) {
    throw std::runtime_error(subject + "it has " + std::to_string(bytes.size()) + " bytes, and needs " +
                             std::to_string(port.bytes));
  }
  for (size_t at = 0; port.limit > 0 && at < bytes.size(); at += sizeof(int32_t)) {
    int32_t index = 0;
    std::memcpy(&index, &bytes[at], sizeof index);
    if (index < 0 || index >= port.limit) {
      throw std::runtime_error(subject + std::to_string(index) + " is not from 0 to " +
                               std::to_string(port.limit - 1));
    }
  }
  device_.upload(memory, bytes.data(), bytes.size());
}

std::map<std::string, Bytes> Runner::run(const Program& program, const std::map<std::string, Bytes>& inputs) {
  const Step& step = steps_.at(program.name);
  std::vector<void*> sources;
  for (const Port& port : program.inputs) {
    const DeviceMemory& memory = (port.role == Role::input ? step.memory : resident_).at(port.name);
    if (port.role == Role::input) {
      const auto given = inputs.find(port.name);
      if (given == inputs.end())
        throw std::runtime_error(std::string("input '") + port.name + "' is missing");
      upload_input(port, given->second, memory);
    }
    sources.push_back(memory.get());
  }
  std::vector<void*> targets;
  targets.reserve(program.outputs.size());
  for (const Port& port : program.outputs)
    targets.push_back((port.role == Role::output ? step.memory : next_state_).at(port.name).get());
  device_.launch(step.executable.get(), sources, targets);

  std::map<std::string, Bytes> outputs;
  for (const Port& port : program.outputs) {
    if (port.role == Role::state) {
      resident_.at(port.name).swap(next_state_.at(port.name));
    } else {
      outputs[port.name].resize(port.bytes);
      device_.download(outputs[port.name].data(), step.memory.at(port.name), port.bytes);
    }
  }
  return outputs;
}
