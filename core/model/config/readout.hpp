// What config.json says of an encoder's end.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/family.hpp"
#include "support/json.hpp"

namespace ck {

/// Whether the first of its `architectures` ends so.
bool has_architecture(const Json& config, std::string_view ending);
/// LABEL_0 and so on.
std::vector<std::string> numbered_labels(int64_t count);
/// A class of torch's, such as "torch.nn.modules.activation.Sigmoid", by its last name.
std::string_view torch_class(const Json& name);

/// The family's head for sequence classification, with the config's labels.
Readout read_classifier(const Json& config, const Family& family, const Decoder& model);
/// As a cross-encoder of sentence-transformers chooses it. `stated` overrules the config.
EncoderSettings::Activation read_score_activation(const Json& config, const std::optional<Json>& stated,
                                                  size_t labels);
/// A classifier's head, the mean for any other model whose attention is two-way, and else none.
std::optional<Readout> read_readout(const Json& config, const Family& family, const Decoder& model);

}  // namespace ck
