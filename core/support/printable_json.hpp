#pragma once

#include "support/json_format.hpp"
#include "support/valid_text.hpp"

namespace ck {

/// For output that may name a file, whose name may hold any bytes. What is stored must be refused instead.
inline std::string printable_json(const boost::json::value& value) {
  return as_valid_text(format_json(value));
}

}  // namespace ck
