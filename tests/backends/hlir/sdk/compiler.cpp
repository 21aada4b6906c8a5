// The graph compiler. What it makes interprets the module.
#include <cstring>

#include <ckernel/dtype.h>

#include "binary.hpp"
#include "module.hpp"
#include "tops_graph_compiler.h"

namespace hlir {
namespace {

uint64_t bytes_of(const builder::Type& type) {
  return count_of(type.shape_) * (type.element_.name_.ends_with("16") ? 2 : 4);
}

Data load(const builder::Type& type, const void* memory) {
  const std::string& element = type.element_.name_;
  Data data(count_of(type.shape_));
  for (size_t i = 0; i < data.size(); ++i) {
    if (element == "f32") data[i] = static_cast<const float*>(memory)[i];
    if (element == "i32") data[i] = static_cast<const int32_t*>(memory)[i];
    if (element == "f16") data[i] = ck_fp16_to_fp32(static_cast<const uint16_t*>(memory)[i]);
    if (element == "bf16") data[i] = ck_bf16_to_fp32(static_cast<const uint16_t*>(memory)[i]);
  }
  return data;
}

void store(const builder::Type& type, const Data& data, void* memory) {
  const std::string& element = type.element_.name_;
  for (size_t i = 0; i < data.size(); ++i) {
    const auto value = static_cast<float>(data[i]);
    if (element == "f32") static_cast<float*>(memory)[i] = value;
    if (element == "f16") static_cast<uint16_t*>(memory)[i] = ck_fp32_to_fp16(value);
    if (element == "bf16") static_cast<uint16_t*>(memory)[i] = ck_fp32_to_bf16(value);
  }
}

std::vector<Node*> results_of(const Function& function) {
  return function.result->op == "tuple" ? function.result->operands : std::vector{function.result};
}

void run(const Function& function, void* const* inputs, void* const* outputs) {
  std::map<const Node*, Data> values;
  for (const Node& node : function.nodes) {
    if (node.op == "tuple") continue;
    Operands operands;
    for (const Node* operand : node.operands) operands.push_back(&values.at(operand));
    values[&node] = node.op.empty() ? load(node.type, *inputs++) : node.evaluate(operands);
    expect(std::ssize(values[&node]) == count_of(node.type.shape_), "the type that " + node.op + " gives");
  }
  for (const Node* result : results_of(function)) store(result->type, values.at(result), *outputs++);
}

/// They last as long as the process, since copies of their addresses are about.
std::list<Binary>& binaries() {
  static std::list<Binary> all;
  return all;
}

topsgraphResult outcome(const char* call, const std::string& details = "") {
  return fails(call, details) ? TOPS_GRAPH_ERROR_INVALID_INPUT : TOPS_GRAPH_SUCCESS;
}

}  // namespace
}  // namespace hlir

using namespace hlir;

topsgraphResult topsgraphCreateProgramFromModule(topsgraphProgram* program, Module* module) {
  // A list that is moved keeps its nodes where they are.
  const auto main = std::make_shared<Function>(std::move(module->function("main")));
  Binary& binary = binaries().emplace_back();
  for (const Node& node : main->nodes) {
    if (node.op.empty()) binary.input_sizes.push_back(bytes_of(node.type));
  }
  for (const Node* result : results_of(*main)) binary.output_sizes.push_back(bytes_of(result->type));
  binary.run = [main](void* const* inputs, void* const* outputs) { run(*main, inputs, outputs); };
  *program = &binary;
  return outcome(__func__);
}

topsgraphResult topsgraphCompileProgram(topsgraphProgram /*program*/, int count, const char** options) {
  std::string details;
  for (int i = 0; i < count; ++i) details += std::string("[") + options[i] + "]";
  return outcome(__func__, details);
}

topsgraphResult topsgraphGetBinSize(topsgraphProgram program, size_t* size) {
  *size = sizeof program;
  return outcome(__func__);
}

topsgraphResult topsgraphGetBin(topsgraphProgram program, char* binary) {
  std::memcpy(binary, static_cast<const void*>(&program), sizeof program);
  return outcome(__func__);
}

topsgraphResult topsgraphDestroyProgram(topsgraphProgram* /*program*/) { return outcome(__func__); }
