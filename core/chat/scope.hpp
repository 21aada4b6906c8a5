// Where variables live, and the macros that see them.
#pragma once

#include <map>

#include "chat/syntax.hpp"

namespace ck::jinja {

using Variables = std::map<std::string_view, Value>;

class Macro;

/// The template, one round of a loop, a macro call, or the inside of a tag such as `with`.
class Scope {
 public:
  /// Runs a macro in a scope that has its arguments. `omitted` has the places, among the definition's
  /// expressions, of the parameters that got none.
  using MacroBody = std::function<Value(Scope& inner, const std::vector<size_t>& omitted)>;

  Scope(const Scope* parent, const Block* statements) : block(statements), parent_(parent) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  Value look_up(std::string_view name, const Variables& globals) const;
  /// A macro that can be called as long as this scope lives.
  Value define(const Statement& definition, MacroBody body);

  const Block* block;
  Variables variables;

 private:
  bool hides_global(std::string_view name) const;

  const Scope* parent_;
  std::vector<Macro*> macros_;
};

}  // namespace ck::jinja
