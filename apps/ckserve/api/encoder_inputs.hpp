#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http_api/models.hpp"
#include "http_api/wire.hpp"

namespace ck::http_api {

/// Gathers what a request gives an encoder, by the options that all such routes share.
class EncoderInputs {
 public:
  EncoderInputs(const Call& call, ModelTask task);

  const ServedModel& model() const { return *model_; }
  /// A text, or a list of token ids.
  void add(const Json& item);
  void add_pair(std::string_view first, const Json& second);

  /// Gives the answer but for its `model` and `usage`.
  using Writer = std::function<json::object(const EncoderJob&)>;
  Outcome exchange(const ResultOptions& options, Writer write) &&;

 private:
  void keep(EncoderInput input, const Json& item);
  EncoderInput framed_ids(const Json& item) const;

  size_t index_;
  const ServedModel* model_;
  InputOptions options_;
  bool may_cut_ = true;
  std::vector<EncoderInput> inputs_;
  int64_t tokens_ = 0;
};

/// What every entry of an answer begins with: its index, and `truncated_tokens` if its text was cut.
json::object entry_for(const EncoderJob& job, size_t index);

}  // namespace ck::http_api
