#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "encode/encoder_input.hpp"
#include "ir/encoder_names.hpp"
#include "model/model.hpp"
#include "text/tokenizer.hpp"

namespace ck {

struct InputOptions {
  /// Goes before a text, or before the first of a pair. Without one, the model's default does, if any.
  std::optional<std::string> prompt;
  /// In tokens, with the special ones. 0 asks for the model's own.
  int64_t max_length = 0;
};

/// An encoder's text side: what its results mean, and how texts become its inputs. Any thread may use it.
class EncoderLanguage {
 public:
  /// Fails unless is_encoder(model.graph). The tokenizer may be absent: then only ids are taken.
  explicit EncoderLanguage(const Model& model) : EncoderLanguage(model.graph, model.folder) {}
  EncoderLanguage(const Graph& graph, const fs::path& folder);
  EncoderLanguage(EncoderLanguage&&) noexcept;
  ~EncoderLanguage();

  /// Whether a result is a classifier's or a cross-encoder's scores, and not a vector.
  bool gives_scores() const;
  /// The numbers in a whole result.
  int64_t width() const;
  /// One for each score. Empty for a model that gives vectors.
  const std::vector<std::string>& labels() const;
  /// Turns one result's logits into scores, as the model says: for one label, mostly by the sigmoid.
  void activate(std::span<float> logits) const;
  /// Whether its vectors have length 1.
  bool normalizes() const;
  /// The length to which inputs are cut by default.
  int64_t max_length() const;
  const ByName<std::string>& prompts() const;
  /// Fails with a list of the names. "query" and "document" are always known, and may be empty.
  std::string prompt_named(std::string_view name) const;
  /// Fails with the reason if there is none.
  const Tokenizer& tokenizer() const;

  /// Fails if the model cannot take inputs of that length.
  void check(const InputOptions& options) const;

  /// These cut what is too long. They fail on invalid UTF-8, and on ids that the model lacks.
  EncoderInput text(std::string_view text, const InputOptions& options = {}) const;
  EncoderInput pair(std::string_view first, std::string_view second, const InputOptions& options = {}) const;
  /// The ids are taken as they are, with no prompt and no special tokens.
  EncoderInput tokens(std::span<const TokenId> ids, const InputOptions& options = {}) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace ck
