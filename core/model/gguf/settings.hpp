// The keys under a GGUF file's architecture, and the blocks that they describe alike in all architectures.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "model/decoder.hpp"

namespace ck::gguf {

struct Entry;
struct File;

/// It notes which keys were asked for, so that the others can be refused.
class Settings {
 public:
  Settings(const File& file, std::string_view architecture, StoredParts parts);

  const Entry* find(const char* key);
  const Entry& at(const char* key);
  int64_t size_or(const char* key, int64_t fallback, int64_t max = max_width);
  /// A zero counts as absent.
  double positive_or(const char* key, double fallback);
  bool boolean_or(const char* key, bool fallback);
  double epsilon(const char* key);

  /// Its sizes, and whether its head is tied. It has no layers yet.
  Decoder decoder();
  int64_t layer_count();
  /// Whether there are biases or a fused projection is told by the tensors alone.
  Attention attention();
  Mlp mlp(const char* activation);
  /// Extends the model's window to match.
  std::shared_ptr<const Rope> rope(int64_t head_dim, Decoder& model);

  /// Fails on a key that was not asked for, unless it is turned off.
  void refuse_the_rest();

 private:
  /// The name of the part's tensor, in the first layer. Empty if the family has no such part.
  std::string tensor_of(const char* part, const char* suffix) const;
  bool stores(const char* part, const char* suffix) const;
  int64_t hidden_size();

  const File& file_;
  std::string prefix_;
  StoredParts parts_;
  std::set<std::string> asked_;
};

}  // namespace ck::gguf
