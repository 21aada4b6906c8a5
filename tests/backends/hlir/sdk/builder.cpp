// The builder's classes, and the text of a module.
#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

#include "module.hpp"

namespace hlir {
namespace {

using Names = std::map<const Node*, std::string>;

std::string listed(const auto& items, const auto& text_of) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + text_of(item);
  return text;
}

std::string region_text(const Node& node, size_t inputs, size_t values) {
  const std::string type = builder::Type(node.type.element_).text_;
  const std::string a = "%arg" + std::to_string(inputs);
  const std::string b = "%arg" + std::to_string(inputs + 1);
  const std::string result = "%" + std::to_string(values);
  return "( { ^bb0(" + a + ": " + type + ", " + b + ": " + type + "): " + result + " = \"dtu_hlir." +
         node.detail + "\"(" + a + ", " + b + ") : (" + type + ", " + type + ") -> " + type +
         " \"dtu_hlir.return\"(" + result + ") : (" + type + ") -> () })";
}

std::string op_text(const Node& node, const Names& names, size_t inputs) {
  const std::string start = names.at(&node) + " = ";
  const std::string attributes = dictionary_text(node.attributes);
  if (node.op == "constant")
    return start + "dtu_hlir.constant " + attributes + node.detail + " : " + node.type.text_;
  return start + "\"dtu_hlir." + node.op + "\"(" +
         listed(node.operands, [&](Node* x) { return names.at(x); }) + ") " +
         (node.op == "reduce" ? region_text(node, inputs, names.size() - inputs) : "") + attributes + " : (" +
         listed(node.operands, [](Node* x) { return x->type.text_; }) + ") -> " + node.type.text_;
}

std::string attributes_text(const Attributes& attributes) {
  return attributes.empty() ? "" : " attributes " + dictionary_text(attributes);
}

std::string function_text(const Function& function) {
  expect(function.result != nullptr, "an output of " + function.name);
  Names names;
  std::vector<const Node*> inputs;
  for (const Node& node : function.nodes) {
    const std::string name = node.op.empty() ? "%arg" + std::to_string(inputs.size())
                                             : "%" + std::to_string(names.size() - inputs.size());
    names[&node] = name;
    if (node.op.empty()) inputs.push_back(&node);
  }
  const std::string& result = names.at(function.result);
  const std::string& type = function.result->type.text_;
  std::string text = "func @" + function.name + "(" +
                     listed(inputs, [&](const Node* x) { return names.at(x) + ": " + x->type.text_; }) +
                     ") -> " + type + attributes_text(function.attributes) + " {\n";
  for (const Node& node : function.nodes) {
    if (!node.op.empty()) text += op_text(node, names, inputs.size()) + "\n";
  }
  if (function.name == "main") return text + "return " + result + " : " + type + "\n}\n";
  return text + "\"dtu_hlir.return\"(" + result + ") : (" + type + ") -> ()\n}\n";
}

}  // namespace

int64_t count_of(const Ints& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string dense_text(const std::vector<std::string>& values) {
  if (!values.empty() && std::ranges::count(values, values[0]) == std::ssize(values))
    return "dense<" + values[0] + ">";
  return "dense<[" + listed(values, std::identity()) + "]>";
}

std::string dense_text(const Ints& values) {
  std::vector<std::string> texts;
  for (const int64_t value : values) texts.push_back(std::to_string(value));
  return dense_text(texts) + " : tensor<" + std::to_string(values.size()) + "xi64>";
}

std::string dictionary_text(const Attributes& attributes) {
  if (attributes.empty()) return "";
  return "{" + listed(attributes, [](const auto& entry) { return entry.first + " = " + entry.second; }) + "}";
}

Function& Module::function(const std::string& name) {
  const auto found = std::ranges::find(functions, name, &Function::name);
  expect(found != functions.end(), "a function " + name);
  return *found;
}

}  // namespace hlir

namespace builder {

Type::Type(PrimitiveType element) : Type(Ints(), element) {}

Type::Type(const Ints& shape, const PrimitiveType& element)
    : shape_(shape), element_(element), text_("tensor<") {
  for (const int64_t extent : shape) text_ += std::to_string(extent) + "x";
  text_ += element.name_ + ">";
}

Type::Type(const std::vector<Ints>& shapes, const std::vector<PrimitiveType>& elements)
    : element_(PrimitiveType::NONE()), text_("tuple<") {
  for (size_t i = 0; i < shapes.size(); ++i)
    text_ += (i == 0 ? "" : ", ") + Type(shapes[i], elements.at(i)).text_;
  text_ += ">";
}

Attribute::Attribute(const char* value) : text_("\"") {
  for (const unsigned char byte : std::string(value)) {
    std::array<char, 4> text{};
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    std::snprintf(text.data(), text.size(), plain ? "%c" : "\\%02X", byte);
    text_ += text.data();
  }
  text_ += '"';
}

Attribute::Attribute(int32_t value) : text_(std::to_string(value) + " : i32") {}

Attribute::Attribute(Type type, void* data) {
  hlir::expect(type.element_.name_ == "i64", "a dense attribute of S64");
  const auto* values = static_cast<const int64_t*>(data);
  text_ = hlir::dense_text(Ints(values, values + hlir::count_of(type.shape_)));
}

Type Op::GetType() const { return node_->type; }

void Op::SetAttribute(const std::string& name, const Attribute& value) {
  node_->attributes[name] = value.text_;
}

Builder::Builder() : module_(std::make_shared<hlir::Module>()) { AddFunc("main"); }

void Builder::AddFunc(std::string name) {
  hlir::expect(std::ranges::count(module_->functions, name, &hlir::Function::name) == 0,
               "a new name, not " + name);
  module_->functions.push_front({name, module_.get()});
}

Op Builder::CreateInput(const Type& type, const std::string& function) {
  hlir::Function& owner = module_->function(function);
  return {&owner.nodes.emplace_back(hlir::Node{.type = type, .function = &owner})};
}

void Builder::SetOutput(const std::vector<Op>& outputs, const std::string& function) {
  hlir::Function& owner = module_->function(function);
  hlir::expect(outputs.size() == 1 && outputs[0].node_->function == &owner, "one output, of " + function);
  owner.result = outputs[0].node_;
}

void Builder::SetFuncAttribute(const std::string& function, const std::string& name,
                               const std::vector<Attribute>& values) {
  module_->function(function).attributes[name] =
      "[" + hlir::listed(values, [](const Attribute& value) { return value.text_; }) + "]";
}

void Builder::SetModuleAttribute(const std::string& name, const Attribute& value) {
  module_->attributes[name] = value.text_;
}

std::string Builder::GetModuleStr(uint32_t /*flags*/) {
  std::string text = "module" + hlir::attributes_text(module_->attributes) + " {\n";
  for (const hlir::Function& function : module_->functions) text += hlir::function_text(function);
  return text + "}\n";
}

DotDimensionNumbers::DotDimensionNumbers(Ints lhs_batch, Ints rhs_batch, Ints lhs_contracting,
                                         Ints rhs_contracting)
    : lhs_batch_(lhs_batch),
      rhs_batch_(rhs_batch),
      lhs_contracting_(lhs_contracting),
      rhs_contracting_(rhs_contracting) {}

GatherDimensionNumbers::GatherDimensionNumbers(Ints offset_dims, Ints collapsed_slice_dims,
                                               Ints start_index_map, int64_t index_vector_dim)
    : offset_dims_(offset_dims),
      collapsed_slice_dims_(collapsed_slice_dims),
      start_index_map_(start_index_map),
      index_vector_dim_(index_vector_dim) {}

}  // namespace builder
