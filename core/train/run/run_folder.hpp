#pragma once

#include "support/descriptor.hpp"

namespace ck {

/// The output folder of a run, which no other run can use while this object lives.
class RunFolder {
 public:
  /// Makes the folder. One that is there must be empty, or with `resume` hold a checkpoint.
  RunFolder(fs::path path, bool resume);
  /// Removes the pending config, and a folder that it made, if nothing has been put in it.
  ~RunFolder();

  const fs::path& path() const { return path_; }
  fs::path checkpoint() const { return path_ / "cktrain.checkpoint"; }
  fs::path metrics() const { return path_ / "metrics.jsonl"; }
  fs::path plot() const { return path_ / "loss.svg"; }
  fs::path merged() const { return path_ / "merged"; }
  /// A copy of the model's config.json, which gets that name only beside its weights.
  fs::path pending_config() const { return path_ / "config.json.partial"; }

  /// Whether the run has finished before.
  bool holds_result() const;
  /// Fails unless the disk can take `bytes` in all, of which the present checkpoint is a part.
  void require_room(int64_t bytes) const;
  /// Makes the names of its files survive a power cut.
  void sync() const;

 private:
  void remove_partial_files() const;

  fs::path path_;
  bool made_;
  Descriptor lock_;
};

}  // namespace ck
