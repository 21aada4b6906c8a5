#pragma once

#include "helpers/commands.hpp"

namespace ck::test {

/// On it a run is slow enough for signals to come in time. Under a sanitizer that holds for any backend.
#ifdef CKERNEL_SANITIZED
inline constexpr const char* slow_backend = "--backend=auto";
#else
inline constexpr const char* slow_backend = "--backend=scalar";
#endif

/// A folder with 13 records of unequal lengths, and runs of cktrain on them.
struct Training : TempDir {
  Training();

  /// The output goes to the folder `out`.
  Words command(const char* out, const Words& more) const;
  Json train(const char* out, const Words& more) const { return call_for_json(command(out, more)); }
  /// The relative RMS difference between two files of tensors.
  double distance(const fs::path& first, const fs::path& second) const;
  std::string bytes(const fs::path& file) const;
  /// The lines of metrics.jsonl, without the timings.
  Words metrics(const fs::path& out) const;
  /// For BOOST_TEST: whether two runs have left the same bits.
  bool same_runs(const fs::path& first, const fs::path& second,
                 const char* result = "model.safetensors") const;

  std::string model = fixture("models/llama");
  std::string data;
};

Words operator+(Words first, const Words& second);

}  // namespace ck::test
