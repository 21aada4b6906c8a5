#include "loops/dimension.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck::loops {
namespace {

constexpr std::array exec_names{"undefined", "seq", "shared", "prim"};
constexpr double max_count = 0x1p62;

char name_of(DimType type) { return "cmnk"[static_cast<int>(type)]; }

void check_one(const Dimension& d) {
  if (d.size < 1) fail("its size is {}", d.size);
  if (d.tile < 1 || d.max_size < 1) fail("its tile or its largest size is not positive");
  if (std::ranges::any_of(all_strides, [&](auto stride) { return d.*stride < 0; }))
    fail("a stride is negative");
  if (d.type == DimType::m && d.stride_in1 != 0) fail("an m loop has no stride in in1");
  if (d.type == DimType::n && d.stride_in0 != 0) fail("an n loop has no stride in in0");
  if (d.type != DimType::k) return;
  if (d.stride_out != 0 || d.stride_bias != 0) fail("a k loop has no stride in out or the bias");
  if (d.exec_type == ExecType::shared) fail("a k loop cannot be shared");
}

bool steps_over(const Dimension& outer, const Dimension& inner) {
  return outer.type == inner.type && outer.last_size == 0 &&
         std::ranges::all_of(all_strides,
                             [&](auto stride) { return outer.*stride == inner.*stride * inner.size; });
}

}  // namespace

std::optional<size_t> outer_part(const Dimensions& dimensions, size_t inner) {
  if (dimensions[inner].last_size == 0) return std::nullopt;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    if (i != inner && dimensions[i].origin == dimensions[inner].origin) return i;
  }
  fail("loop {} has a remainder, but no loop over its blocks", inner);
}

void join_remainders(Dimensions& dimensions) {
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const std::optional<size_t> at = outer_part(dimensions, i);
    if (!at) continue;
    Dimension& inner = dimensions[i];
    const Dimension& outer = dimensions[*at];
    if (*at > i || !steps_over(outer, inner) || inner.last_size < 0 || inner.last_size > inner.size) {
      fail("a remainder of {} does not fit {}", inner.last_size, describe({outer, inner}));
    }
    inner.size = (outer.size - 1) * inner.size + inner.last_size;
    inner.last_size = 0;
    dimensions.erase(dimensions.begin() + static_cast<ptrdiff_t>(*at));
    --i;
  }
}

std::string describe(const Dimensions& dimensions) {
  std::string text;
  for (const Dimension& d : dimensions) {
    text += fmt::format("{}{} {} {}{} ({}, {}, {})", text.empty() ? "" : ", ", name_of(d.type),
                        exec_names.at(static_cast<size_t>(d.exec_type)), d.size,
                        d.last_size == 0 ? "" : fmt::format(" last {}", d.last_size), d.stride_in0,
                        d.stride_in1, d.stride_out);
  }
  return text;
}

Dimensions to_dimensions(const Configuration& configuration) {
  const auto& [types, execs, sizes, in0, in1, out, bias, remainders] = configuration;
  const size_t count = types.size();
  for (const size_t length :
       {execs.size(), sizes.size(), in0.size(), in1.size(), out.size(), bias.empty() ? count : bias.size()}) {
    if (length != count)
      fail("there are {} dimension types, but another array has {} entries", count, length);
  }
  Dimensions dimensions(count);
  for (size_t i = 0; i < count; ++i) {
    dimensions[i] = {types[i], execs[i], sizes[i], in0[i], in1[i], out[i], bias.empty() ? 0 : bias[i]};
    dimensions[i].origin = static_cast<int>(i);
  }
  std::vector<bool> is_part(count);
  for (const auto& [outer, inner, last_size] : remainders) {
    if (outer >= inner || inner >= count || is_part[outer] || is_part[inner] || last_size < 1)
      fail("loops {} and {} cannot have a remainder of {}", outer, inner, last_size);
    is_part[outer] = is_part[inner] = true;
    dimensions[outer].origin = dimensions[inner].origin;
    dimensions[outer].step = sizes[inner];
    dimensions[inner].last_size = last_size;
  }
  check(dimensions);
  return dimensions;
}

Configuration to_configuration(const Dimensions& dimensions) {
  const bool has_bias =
      std::ranges::any_of(dimensions, [](const Dimension& d) { return d.stride_bias != 0; });
  Configuration configuration;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const Dimension& d = dimensions[i];
    configuration.dim_types.push_back(d.type);
    configuration.exec_types.push_back(d.exec_type);
    configuration.dim_sizes.push_back(d.size);
    configuration.strides_in0.push_back(d.stride_in0);
    configuration.strides_in1.push_back(d.stride_in1);
    configuration.strides_out.push_back(d.stride_out);
    if (has_bias) configuration.strides_bias.push_back(d.stride_bias);
    if (const auto outer = outer_part(dimensions, i))
      configuration.remainders.push_back({*outer, i, d.last_size});
  }
  return configuration;
}

void check(const Dimensions& dimensions) {
  double iterations = 1;
  double reach = 0;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const Dimension& d = dimensions[i];
    about(fmt::format("loop {}", i), [&] { check_one(d); });
    iterations *= static_cast<double>(d.size);
    for (const auto stride : all_strides)
      reach += static_cast<double>(d.*stride) * static_cast<double>(d.size);
  }
  if (iterations > max_count || reach > max_count) fail("the loops count or reach beyond 2^62");
  Dimensions whole = dimensions;
  join_remainders(whole);
}

}  // namespace ck::loops
