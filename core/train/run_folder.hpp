#pragma once

#include "support/descriptor.hpp"

namespace ck {

/// The output folder of a run, which no other run can use while this object lives.
class RunFolder {
 public:
  /// Makes the folder. One that is there must be empty, or with `resume` hold a checkpoint.
  RunFolder(fs::path path, bool resume);
  /// Removes a folder that it made, if nothing has been put in it.
  ~RunFolder();

  const fs::path& path() const { return path_; }
  fs::path checkpoint() const { return path_ / "cktrain.checkpoint"; }
  fs::path metrics() const { return path_ / "metrics.jsonl"; }
  fs::path plot() const { return path_ / "loss.svg"; }
  fs::path merged() const { return path_ / "merged"; }

  /// Makes the names of its files survive a power cut.
  void sync() const;

 private:
  void remove_partial_files() const;

  fs::path path_;
  bool made_;
  Descriptor lock_;
};

}  // namespace ck
