// The keys under a GGUF file's architecture, and the blocks that they describe alike in all architectures.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/decoder.hpp"

namespace ck {
struct Family;
}

namespace ck::gguf {

struct Entry;
struct File;

/// What sets an architecture's RoPE apart.
struct RopeKeys {
  const char* theta = "rope.freq_base";
  double default_theta = 10'000;
  /// The count of columns that turn.
  const char* columns = "rope.dimension_count";
  bool may_be_partial = false;
  /// The keys and the tensors of scaling apply to it.
  bool scaled = true;
  bool truncates_yarn = true;
};

/// It notes which keys were asked for, so that the others can be refused.
class Settings {
 public:
  Settings(const File& file, const Family& family);

  const Entry* find(const char* key);
  const Entry& at(const char* key);
  int64_t size_or(const char* key, int64_t fallback, int64_t max = max_width);
  /// A zero counts as absent.
  double positive_or(const char* key, double fallback);
  bool boolean_or(const char* key, bool fallback);
  double epsilon(const char* key);
  /// A key that has one number for all layers, or one for each. Without a fallback, it must be there.
  int64_t of_layer(const char* key, int64_t layer, std::optional<int64_t> fallback = {}, int64_t min = 1,
                   int64_t max = max_width);
  /// Keys that start so have no bearing on the text model.
  void ignore(std::string_view start);
  /// For a model in which no layer has attention.
  void ignore_attention();
  bool stores(const char* part, const char* suffix = ".weight", int64_t layer = 0) const;
  /// The weight of a part outside the layers. Fails if there is none.
  const StoredTensor& tensor(const char* part) const;
  std::string_view architecture() const { return std::string_view(prefix_).substr(0, prefix_.size() - 1); }
  const File& file() const { return file_; }

  /// Its sizes, and whether its head is tied. It has no layers yet.
  Decoder decoder();
  /// The same with RMS norms.
  Decoder rms_decoder();
  /// Without the blocks at the end that predict further tokens.
  int64_t layer_count();
  /// Whether there are biases or a fused projection is told by the tensors alone.
  Attention attention(int64_t layer = 0);
  /// An encoder's, whose window reaches half its size each way.
  Attention two_way_attention(int64_t layer = 0);
  /// By "attention.sliding_window_pattern". Without it, the last of each `default_period` layers is full.
  bool slides(int64_t layer, int64_t default_period);
  Mlp mlp(const char* activation, int64_t layer = 0);
  Mlp gated_mlp(const char* activation, int64_t layer);
  /// Their sizes, with SiLU and the softmax of the chosen.
  Experts experts(int64_t layer = 0);
  /// Extends the model's window to match.
  std::shared_ptr<const Rope> rope(int64_t head_dim, Decoder& model, const RopeKeys& keys = {});

  /// Fails on a key that was not asked for, unless it is turned off.
  void refuse_the_rest();

 private:
  int64_t hidden_size();
  Attention any_attention(int64_t layer);

  const File& file_;
  const Family& family_;
  std::string prefix_;
  StoredParts parts_;
  std::set<std::string> asked_;
};

}  // namespace ck::gguf
