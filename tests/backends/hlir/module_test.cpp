// The op list, its text, and what the lowering refuses.
#include <bit>
#include <cmath>
#include <random>

#include "hlir/ops.hpp"
#include "hlir/printers.hpp"
#include "hlir/text.hpp"
#include "specimens.hpp"

namespace ck::test {
namespace {

using hlir::Element;

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const hlir::Refusal& refusal) {
    return refusal.what();
  }
  return "no refusal";
}

/// y = function(x), as a later host might hand it over.
struct Activation {
  std::string refusal() const {
    const std::array buffers{&x, &y};
    const std::array args{&input, &out, &later_arg};
    const std::array attrs{&function, &later_attr};
    const ck_emit_node node{sizeof node, "act",        "activation", args.data(),
                            arg_count,   attrs.data(), attrs.size()};
    const ck_emit_node* nodes = &node;
    return refusal_of([&] { hlir::Program({sizeof(ck_emit_graph), "main", buffers.data(), 2, &nodes, 1}); });
  }

  std::array<int64_t, 2> shape{2, 3};
  ck_tensor tensor{sizeof tensor, nullptr, shape.data(), 2, CK_FP32};
  ck_emit_buffer x{sizeof x, "x", CK_EMIT_INPUT, &tensor};
  ck_emit_buffer y{sizeof y, "y", CK_EMIT_OUTPUT, &tensor};
  ck_emit_arg input{sizeof input, "input", 0, &tensor};
  ck_emit_arg out{sizeof out, "out", 1, &tensor};
  ck_emit_arg later_arg{sizeof later_arg, "mask", 0, &tensor};
  size_t arg_count = 2;
  ck_attr choice{sizeof choice, 1};
  ck_emit_attr function{sizeof function, "function", &choice};
  ck_emit_attr later_attr{sizeof later_attr, "slope", &choice, CK_EMIT_ATTR_DEFAULT};
};

}  // namespace

BOOST_AUTO_TEST_CASE(the_modules_of_the_manual_come_out_as_printed_there) {
  for (const Specimen& specimen : specimens) {
    hlir::Module module;
    specimen.build(module);
    BOOST_TEST(same_ir(print_mlir(module, hlir::Dialect::dtu_hlir),
                       content_of(fixture(hlir::cat("hlir/", specimen.name, ".mlir")))));
  }
}

BOOST_AUTO_TEST_CASE(shapes_are_inferred_and_checked) {
  hlir::Function main("main");
  hlir::Function other("other");
  const hlir::Value a = main.add_input({Element::f32, {2, 3, 5}});
  const hlir::Value b = main.add_input({Element::f32, {5, 7, 2}});
  const std::vector<std::pair<hlir::Value, std::string>> inferred{
      {dot_general(a, b, {{0}, {2}, {2}, {0}}), "tensor<2x3x7xf32>"},
      {transpose(a, {2, 0, 1}), "tensor<5x2x3xf32>"},
      {reduce_max(a, {0, 2}), "tensor<3xf32>"},
      {concatenate(a, slice(a, 1, 1, 3), 1), "tensor<2x5x5xf32>"},
      {compare(a, "LT", a), "tensor<2x3x5xi1>"},
      {gather_rows(convert(reshape(a, {6, 5}), Element::bf16), iota(main, {4}, 0)), "tensor<4x5xbf16>"},
  };
  for (const auto& [value, type] : inferred) BOOST_TEST(to_string(value.type()) == type);

  const std::vector<std::function<void()>> misfits{
      [&] { a + b; },
      [&] { a + other.add_input(a.type()); },
      [&] { select(a, a, a); },
      [&] { reshape(a, {31}); },
      [&] { transpose(a, {0, 1, 1}); },
      [&] { broadcast(a, {0, 1, 2}, {2, 3, 6}); },
      [&] { slice(a, 1, 2, 4); },
      [&] { concatenate(a, b, 0); },
      [&] { reduce_add(a, {3}); },
      [&] { gather_rows(a, a); },
      [&] { dot_general(a, b, {{}, {}, {1}, {1}}); },
  };
  for (const auto& misfit : misfits)
    BOOST_TEST(contains(refusal_of(misfit), "does not fit tensor<2x3x5xf32>"));
  BOOST_TEST(contains(refusal_of([&] { a * 1e39; }), "beyond fp32's range"));
}

BOOST_AUTO_TEST_CASE(constants_are_read_back_exactly) {
  std::mt19937 random(1);
  int wrong = 0;
  for (int i = 0; i < 20'000; ++i) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isfinite(value) && std::strtof(hlir::exact_decimal(value).c_str(), nullptr) != value) ++wrong;
  }
  BOOST_TEST(wrong == 0);
}

BOOST_AUTO_TEST_CASE(what_a_later_host_adds_is_refused_by_name) {
  const std::vector<std::pair<void (*)(Activation&), std::string>> changes{
      {[](Activation&) {}, "no refusal"},
      {[](Activation& a) { a.arg_count = 3; }, "node 'act': hlir cannot express its argument 'mask'"},
      {[](Activation& a) { a.later_attr.flags = 0; },
       "node 'act': hlir cannot express its attribute 'slope'"},
      {[](Activation& a) { a.choice.integer = 99; },
       "node 'act': hlir cannot express activation function number 99"},
      {[](Activation& a) { a.tensor.dtype = 60; }, "node 'act': buffer 'x': HLIR has no type for dtype 60"},
  };
  for (const auto& [change, message] : changes) {
    Activation activation;
    change(activation);
    BOOST_TEST(activation.refusal() == message);
  }
}

}  // namespace ck::test
