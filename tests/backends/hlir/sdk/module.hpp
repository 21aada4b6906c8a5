// What the double records of the builder's calls: enough to print a module, and to run it.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <stdexcept>

#include "hlir_builder.h"

namespace hlir {

using builder::Ints;
/// The elements of a tensor of any type.
using Data = std::vector<double>;
using Operands = std::vector<const Data*>;
using Attributes = std::map<std::string, std::string>;

struct Function;

struct Node {
  /// Empty for an input.
  std::string op;
  std::vector<Node*> operands;
  builder::Type type;
  Attributes attributes;
  std::function<Data(const Operands&)> evaluate;
  /// A constant's value, or the op in a reduction's region.
  std::string detail;
  Function* function = nullptr;
};

struct Function {
  std::string name;
  Module* module = nullptr;
  std::list<Node> nodes;
  Node* result = nullptr;
  Attributes attributes;
};

class Module {
 public:
  Function& function(const std::string& name);

  std::list<Function> functions;
  Attributes attributes;
};

inline void expect(bool satisfied, const std::string& what) {
  if (!satisfied) throw std::logic_error("the builder expects " + what);
}

int64_t count_of(const Ints& shape);
std::string dense_text(const std::vector<std::string>& values);
std::string dense_text(const Ints& values);
std::string dictionary_text(const Attributes& attributes);

}  // namespace hlir
