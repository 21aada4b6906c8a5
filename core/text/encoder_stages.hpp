// The stages of BERT's and XLM-RoBERTa's tokenizers, which several kinds of file ask for by name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer_spec.hpp"

namespace ck {

struct BertNormalizer {
  bool clean_text = true;
  bool space_ideographs = true;
  /// By default as `lowercase`.
  std::optional<bool> strip_accents;
  bool lowercase = true;

  std::vector<NormalizerStage> stages() const;
};

DecoderSpec word_piece_decoder(std::string continuation, bool clean_up);

void use_bert_stages(const BertNormalizer& normalizer, TokenizerSpec& spec);
/// Of the normaliser, only a character map stays.
void use_xlm_roberta_stages(bool add_prefix_space, TokenizerSpec& spec);

}  // namespace ck
