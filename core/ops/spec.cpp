#include "ops/spec.hpp"

#include <algorithm>

namespace ck {

const ArgSpec* OpSpec::find_arg(std::string_view arg) const {
  const auto found = std::ranges::find(args, arg, &ArgSpec::name);
  return found == args.end() ? nullptr : &*found;
}

bool OpSpec::indexes_state(const ArgSpec& arg) const {
  return std::ranges::any_of(args, [&](const ArgSpec& other) {
    return other.direction == Direction::state && other.axes.find(arg.indexes) != std::string::npos;
  });
}

}  // namespace ck
