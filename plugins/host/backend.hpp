#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include <ckernel/backend.h>

#include "support/file.hpp"

namespace ck {

/// A copy of a backend's struct at the size that this host knows. What an older one lacks is zero.
template <class Struct>
Struct read_struct(const Struct& theirs) {
  Struct ours{};
  std::memcpy(&ours, &theirs, std::min(theirs.struct_size, sizeof ours));
  return ours;
}

/// A backend's table, checked and copied.
struct Backend {
  /// Fails with the cause if the table is of another ABI or is malformed.
  static Backend from_table(const ck_backend* table);
  /// The same for a shared library.
  static Backend load(const fs::path& file, const ck_host& host);

  /// That of its best kernel.
  int64_t priority() const;

  std::string name;
  std::string description;
  ck_features features = 0;
  bool automatic = true;
  std::vector<ck_kernel> kernels;
  /// Keeps the code loaded.
  std::shared_ptr<void> library;
};

}  // namespace ck
