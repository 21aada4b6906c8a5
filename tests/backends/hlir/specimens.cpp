#include "specimens.hpp"

#include <algorithm>

#include "hlir/ops.hpp"

namespace ck::test {
namespace {

using hlir::Element;
using hlir::Function;
using hlir::Ints;
using hlir::SingleAttribute;

std::array<hlir::Value, 3> three_inputs(Function& function) {
  const hlir::Type type{Element::f32, {3, 2}};
  return {function.add_input(type), function.add_input(type), function.add_input(type)};
}

void functions(hlir::Module& module) {
  const auto [a, b, c] = three_inputs(module.main());
  module.main().add_result(a + b * c);
  Function& foo = module.functions.emplace_back("foo");
  const auto [x, y, z] = three_inputs(foo);
  foo.add_result(x + (y + z));
}

void attributes(hlir::Module& module) {
  Function& main = module.main();
  const hlir::Value a = main.add_input({Element::s64, {3, 2}});
  main.name_ops("sum");
  const hlir::Value sum = a + main.add_input(a.type());
  sum.op().attributes["op_type"] = SingleAttribute("Add");
  main.add_result(sum);
  main.attributes["input_min_shape_dim"] = std::vector<SingleAttribute>{Ints{1, 2}, Ints{1, 2}};
  module.attributes["module_id"] = SingleAttribute(20);
}

void matmul(hlir::Module& module) {
  Function& main = module.main();
  const hlir::Value a = main.add_input({Element::f32, {2, 2}});
  main.name_ops("MatMul");
  main.add_result(dot_general(a, main.add_input(a.type()), {{}, {}, {1}, {0}}));
}

std::string squeezed(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (const char c : text) {
    if (c == '"') in_string = !in_string;
    if (in_string || (c != ' ' && c != '\n')) result += c;
  }
  return result;
}

}  // namespace

const std::array<Specimen, 3> specimens{
    {{"functions", functions}, {"attributes", attributes}, {"matmul", matmul}}};

boost::test_tools::assertion_result same_ir(std::string_view ours, std::string_view theirs) {
  const std::string a = squeezed(ours);
  const std::string b = squeezed(theirs);
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  boost::test_tools::assertion_result result(a == b);
  result.message() << "they part at '" << a.substr(at, 200) << "' and '" << b.substr(at, 200) << "'";
  return result;
}

Words emit_command(const fs::path& model, const std::string& format, const fs::path& folder,
                   const Words& more) {
  Words words{"ckgraph", "emit", model, "--backend=hlir", "--format", format, "-o", folder};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace ck::test
