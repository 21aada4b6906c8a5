#pragma once

#include <vector>

#include <ckernel/backend.h>

namespace ck {

/// An op that a backend defines, checked and copied.
struct OpTable {
  ck_op op;
  std::vector<ck_arg_spec> args;
  std::vector<ck_attr_spec> attrs;
};

/// Fails with the cause if the definition is malformed.
OpTable read_op(const ck_op& op);

}  // namespace ck
