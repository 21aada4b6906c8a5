#pragma once

#include <string>
#include <vector>

#include <ckernel/emitter.h>

namespace ck {

/// A graph backend's emitter, checked and copied.
struct EmitterTable {
  std::vector<std::string> formats;
  std::vector<std::string> settings;
  decltype(ck_emitter::emit) emit = nullptr;
  /// Those that its version of the ABI has.
  ck_dtype_set dtypes = ~ck_dtype_set{0};
};

/// Fails with the cause if it is malformed.
EmitterTable read_emitter(const ck_emitter& emitter);

}  // namespace ck
