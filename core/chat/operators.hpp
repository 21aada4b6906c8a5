#pragma once

#include "chat/value.hpp"

namespace ck::jinja {

/// `symbol` is one of + - * / // % ** ~.
Value calculate(std::string_view symbol, const Value& a, const Value& b);
/// `symbol` is one of == != < <= > >=, "in" and "not in".
bool compare(std::string_view symbol, const Value& a, const Value& b);

}  // namespace ck::jinja
