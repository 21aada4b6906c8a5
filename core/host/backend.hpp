#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ckernel/backend.h>

#include "host/emitter_table.hpp"
#include "host/op_table.hpp"
#include "host/structs.hpp"
#include "support/file.hpp"

namespace ck {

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
  /// Naming it rules out the backends of a higher priority. So it is with those that are built in.
  bool caps_priority = false;
  std::vector<ck_kernel> kernels;
  std::vector<OpTable> ops;
  /// Set for a graph backend.
  std::optional<EmitterTable> emitter;
  /// What the kernels of an older backend have for `dtypes`: their own, less those that came after it.
  std::vector<std::shared_ptr<const std::vector<ck_dtype_set>>> known_dtypes;
  /// Keeps the code loaded.
  std::shared_ptr<void> library;
};

}  // namespace ck
