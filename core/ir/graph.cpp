#include "ir/graph.hpp"

#include <algorithm>
#include <array>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

constexpr std::array<std::string_view, 6> role_names{"input",  "output", "activation",
                                                     "weight", "state",  "grad"};
constexpr std::array<std::string_view, 3> mode_names{"prefill", "decode", "backward"};

template <class Enum>
std::optional<Enum> parse_enum(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::optional<double> as_number(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

std::string_view Node::bound(std::string_view arg) const {
  const auto found = std::ranges::find(bindings, arg, &Binding::arg);
  return found == bindings.end() ? std::string_view() : found->buffer;
}

Shape Graph::shape_of(const Buffer& buffer) const {
  Shape shape;
  for (const Axis& axis : buffer.shape) {
    const auto dimension = dimensions.find(axis.dim);
    if (dimension == dimensions.end()) fail("unknown dimension '{}'", axis.dim);
    const int64_t scaled = checked_multiply(dimension->second, axis.mult);
    if (scaled % axis.div != 0) fail("'{}' gives {}, which {} does not divide", axis.dim, scaled, axis.div);
    shape.push_back(scaled / axis.div);
  }
  return shape;
}

const Value& Graph::resolve(const Value& value) const {
  const auto* reference = std::get_if<ConfigRef>(&value);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass values that outlive the result.
  if (reference == nullptr) return value;
  const auto entry = config.find(reference->key);
  if (entry == config.end()) fail("config has no '{}'", reference->key);
  return entry->second;
}

BufferIndex::BufferIndex(const Graph& graph) {
  buffers_.reserve(graph.buffers.size());
  for (const Buffer& buffer : graph.buffers) {
    if (!buffers_.emplace(buffer.name, &buffer).second) fail("buffer '{}' is declared twice", buffer.name);
  }
}

const Buffer* BufferIndex::find(std::string_view name) const {
  const auto found = buffers_.find(name);
  return found == buffers_.end() ? nullptr : found->second;
}

const Buffer& BufferIndex::at(std::string_view name) const {
  const Buffer* buffer = find(name);
  if (buffer == nullptr) fail("there is no buffer '{}'", name);
  return *buffer;
}

const Buffer& BufferIndex::storage(std::string_view name) const {
  const Buffer& buffer = at(name);
  return buffer.alias_of.empty() ? buffer : at(buffer.alias_of);
}

std::string_view name_of(Role role) { return role_names.at(static_cast<size_t>(role)); }
std::string_view name_of(Mode mode) { return mode_names.at(static_cast<size_t>(mode)); }
std::optional<Role> parse_role(std::string_view name) { return parse_enum<Role>(role_names, name); }
std::optional<Mode> parse_mode(std::string_view name) { return parse_enum<Mode>(mode_names, name); }

}  // namespace ck
