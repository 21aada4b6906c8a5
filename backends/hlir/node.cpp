#include "node.hpp"

#include <algorithm>

#include <ckernel/blocks.h>

#include "text.hpp"

namespace ck::hlir {
namespace {

template <class Struct>
const Struct* find(const Struct* const* list, size_t count, std::string_view name) {
  const auto* found =
      std::find_if(list, list + count, [&](const Struct* item) { return item->name == name; });
  return found == list + count ? nullptr : *found;
}

Element element_of(ck_dtype dtype) {
  switch (dtype) {
    case CK_FP32:
      return Element::f32;
    case CK_BF16:
      return Element::bf16;
    case CK_FP16:
      return Element::f16;
    case CK_INT32:
      return Element::s32;
    default:
      if (ck_block_elements(dtype) > 1)
        refuse("it is block-quantised; widen it with --dtype fp32, bf16 or fp16");
      refuse("HLIR has no type for dtype ", dtype);
  }
}

}  // namespace

Type type_of(const ck_tensor& tensor) {
  return {element_of(tensor.dtype), {tensor.shape, tensor.shape + tensor.rank}};
}

bool Node::has(std::string_view arg) const { return find(node_.args, node_.arg_count, arg) != nullptr; }

const ck_emit_arg& Node::use(std::string_view name) {
  const ck_emit_arg* arg = find(node_.args, node_.arg_count, name);
  if (arg == nullptr) refuse("it lacks the argument '", name, "'");
  used_.insert(arg);
  return *arg;
}

Ints Node::shape(std::string_view arg) { return type_of(*use(arg).tensor).shape; }

Value Node::stored(std::string_view arg) {
  const std::optional<Value>& value = buffers_[use(arg).buffer].value;
  if (!value) refuse("nothing has written its argument '", arg, "'");
  return reshape(*value, shape(arg));
}

Value Node::indices(std::string_view arg, int64_t limit) {
  int64_t& least = buffers_[use(arg).buffer].limit;
  least = least == 0 ? limit : std::min(least, limit);
  return stored(arg);
}

Value Node::lengths(std::string_view arg, int64_t long_from) {
  int64_t& known = buffers_[use(arg).buffer].long_from;
  if (known != 0 && known != long_from)
    refuse("hlir cannot express a second 'long_from' for the same lengths");
  known = long_from;
  return stored(arg);
}

void Node::write(std::string_view arg, Value value) {
  const ck_emit_arg& target = use(arg);
  const Type type = type_of(*target.tensor);
  buffers_[target.buffer].value = reshape(convert(value, type.element), type.shape);
}

const ck_attr& Node::attr(std::string_view name) {
  const ck_emit_attr* attr = find(node_.attrs, node_.attr_count, name);
  if (attr == nullptr) refuse("it lacks the attribute '", name, "'");
  used_.insert(attr);
  return *attr->value;
}

void Node::check_all_used() const {
  for (const ck_emit_arg* arg : std::span(node_.args, node_.arg_count)) {
    if (!used_.contains(arg)) refuse("hlir cannot express its argument '", arg->name, "'");
  }
  for (const ck_emit_attr* attr : std::span(node_.attrs, node_.attr_count)) {
    if (!used_.contains(attr) && (attr->flags & CK_EMIT_ATTR_DEFAULT) == 0)
      refuse("hlir cannot express its attribute '", attr->name, "'");
  }
}

}  // namespace ck::hlir
