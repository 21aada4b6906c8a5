// What an encoder's files say of the texts that go in and of the results that come out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace ck {

inline constexpr int64_t max_labels = 8192;
inline constexpr int64_t max_prompts = 1000;

/// They are kept in the graph's `meta`, so that a graph file has them too.
struct EncoderSettings {
  enum class Activation { none, sigmoid, softmax };

  /// Inputs are cut to so many tokens, with the special ones, unless the caller says otherwise.
  int64_t max_length = 0;
  /// No input can have more.
  int64_t max_positions = 0;
  ByName<std::string> prompts;
  /// The name of one of them, or empty.
  std::string default_prompt;
  /// Otherwise pooling leaves out as many tokens as the prompt alone has, less a special one at its end.
  bool pools_prompt = true;
  /// Pooling leaves this token out at an input's end, as the model takes it for padding. -1 for none.
  int64_t unpooled_token = -1;
  /// Texts are put in lower case before the tokenizer's own normaliser sees them.
  bool lower_case = false;
  /// Inputs go through the chat template, which may then open the assistant's reply.
  bool chat = false;
  bool opens_reply = false;
  /// For a pair that no chat template takes: a text with {query}, {document} and perhaps {prompt}.
  std::string pair_template;
  /// What {prompt} stands for if there is no prompt.
  std::string pair_prompt;
  /// One for each score. Empty for a model that gives vectors.
  std::vector<std::string> labels;
  Activation activation = Activation::none;

  /// What a graph does not state has its default, and a score without a label is LABEL_N.
  static EncoderSettings of(const Graph& graph);
  void record_in(Graph& graph) const;
  /// Turns one input's logits into its scores.
  void activate(std::span<float> logits) const;

  bool operator==(const EncoderSettings&) const = default;
};

}  // namespace ck
