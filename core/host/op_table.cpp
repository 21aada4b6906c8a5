#include "host/op_table.hpp"

#include <cmath>
#include <cstddef>
#include <functional>
#include <set>
#include <span>
#include <string>

#include "host/structs.hpp"

namespace ck {
namespace {

constexpr ck_dtype_set int32 = CK_DTYPE_BIT(CK_INT32);

void check_letters(const char* letters, std::string_view what) {
  if (letters == nullptr) fail("it lacks {}", what);
  const std::string_view text = letters;
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (text.size() > CK_MAX_LOOPS || !std::ranges::all_of(text, is_letter)) {
    fail("its {} \"{}\" must be at most {} letters", what, text, CK_MAX_LOOPS);
  }
}

void check_unique(const auto& items, const auto& name_of, std::string_view kind) {
  std::set<std::string_view> names;
  for (const auto& item : items) {
    const char* name = std::invoke(name_of, item);
    if (is_blank(name)) fail("one {} has no name", kind);
    if (!names.insert(name).second) fail("{} '{}' is declared twice", kind, name);
  }
}

ck_arg_spec checked_arg(const ck_arg_spec& arg) {
  check_letters(arg.axes, "axes");
  if (arg.direction > CK_ARG_STATE) fail("its direction {} is unknown", arg.direction);
  if (arg.dtypes == 0) fail("it has no dtypes");
  if ((arg.dtypes & int32) != 0 && arg.direction != CK_ARG_IN) fail("only an input can be int32");
  if ((arg.dtypes & int32) != 0 && arg.dtypes != int32) fail("it mixes int32 with other dtypes");
  if (arg.indexes != 0 && arg.dtypes != int32) fail("it indexes an axis, but is not int32");
  return arg;
}

void check_value(const ck_attr_spec& attr, const ck_attr& value) {
  if (value.struct_size < offsetof(ck_attr, list_size) + sizeof value.list_size) {
    fail("its struct_size {} is too small", value.struct_size);
  }
  if (attr.type == CK_ATTR_CHOICE && static_cast<uint64_t>(value.integer) >= attr.choice_count) {
    fail("there is no choice {}", value.integer);
  }
  if (attr.type == CK_ATTR_REAL && std::isnan(value.real)) fail("it is not a number");
  if (value.list_size > max_list_size || (value.list_size > 0 && value.list == nullptr)) {
    fail("it has no list of {} numbers", value.list_size);
  }
}

ck_attr_spec checked_attr(const ck_attr_spec& attr) {
  if (attr.type > CK_ATTR_LIST) fail("its type {} is unknown", attr.type);
  if (attr.type == CK_ATTR_CHOICE) {
    if (attr.choices == nullptr || attr.choice_count == 0 || attr.choice_count > max_list_size) {
      fail("it has no list of choices");
    }
    check_unique(std::span(attr.choices, attr.choice_count), std::identity(), "choice");
  } else if (attr.fallback == nullptr && attr.sample == nullptr) {
    fail("it needs a default or a sample");
  }
  if (attr.fallback != nullptr) about("its default", [&] { check_value(attr, *attr.fallback); });
  if (attr.sample != nullptr) about("its sample", [&] { check_value(attr, *attr.sample); });
  return attr;
}

// Every node must give an extent to each loop, and to each axis that indices are checked against.
void check_axes(const OpTable& table) {
  std::string known;
  bool has_output = false;
  for (const ck_arg_spec& arg : table.args) {
    if ((arg.flags & CK_ARG_OPTIONAL) != 0) continue;
    known += arg.axes;
    has_output = has_output || arg.direction == CK_ARG_OUT;
  }
  if (!has_output) fail("it has no required output");
  const std::string_view loops = table.op.loops;
  if (loops.empty()) fail("it lacks loops");
  for (const char loop : loops) {
    if (std::ranges::count(loops, loop) > 1) fail("loop '{}' is declared twice", loop);
    if (known.find(loop) == std::string::npos) fail("loop '{}' is no axis of a required argument", loop);
  }
  for (const ck_arg_spec& arg : table.args) {
    if (arg.indexes != 0 && std::ranges::count(known, arg.indexes) == 0) {
      fail("argument '{}' indexes no axis of a required argument", arg.name);
    }
  }
}

}  // namespace

OpTable read_op(const ck_op& op) {
  if (is_blank(op.name)) fail("it has no name");
  return about(fmt::format("'{}'", op.name), [&] {
    if (op.reference == nullptr) fail("it lacks a reference function");
    check_letters(op.loops, "loops");
    OpTable table{op};
    table.args = read_list("argument", op.args, op.arg_count, offsetof(ck_arg_spec, flags), checked_arg);
    table.attrs =
        read_list("attribute", op.attrs, op.attr_count, offsetof(ck_attr_spec, choices), checked_attr);
    check_unique(table.args, &ck_arg_spec::name, "argument");
    check_unique(table.attrs, &ck_attr_spec::name, "attribute");
    check_axes(table);
    return table;
  });
}

}  // namespace ck
