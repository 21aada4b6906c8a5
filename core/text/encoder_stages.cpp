#include "text/encoder_stages.hpp"

namespace ck {

std::vector<NormalizerStage> BertNormalizer::stages() const {
  std::vector<NormalizerStage> list;
  if (clean_text) list.emplace_back(stage::CleanText{});
  if (space_ideographs) list.emplace_back(stage::SpaceIdeographs{});
  if (strip_accents.value_or(lowercase)) {
    list.emplace_back(stage::UnicodeForm{.composed = false});
    list.emplace_back(stage::StripMarks{.only_nonspacing = true});
  }
  if (lowercase) list.emplace_back(stage::Lowercase{});
  return list;
}

DecoderSpec word_piece_decoder(std::string continuation, bool clean_up) {
  DecoderSpec decoder{.separator = " ", .continuation = std::move(continuation)};
  if (clean_up) {
    decoder.clean_up = {{" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
                        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
                        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  }
  return decoder;
}

void use_bert_stages(const BertNormalizer& normalizer, TokenizerSpec& spec) {
  spec.normalizer = normalizer.stages();
  spec.pre_tokenizer = {stage::SplitAtSpaces{}, stage::Punctuation{}};
  spec.decoder = word_piece_decoder(WordPieceSpec().continuation, true);
}

void use_xlm_roberta_stages(bool add_prefix_space, TokenizerSpec& spec) {
  using Prefix = stage::Metaspace::Prefix;
  const stage::Metaspace metaspace{.prefix = add_prefix_space ? Prefix::always : Prefix::never};
  std::erase_if(spec.normalizer, [](const NormalizerStage& each) {
    return !std::holds_alternative<stage::MapCharacters>(each);
  });
  spec.pre_tokenizer = {stage::SplitAtSpaces{}, metaspace};
  spec.decoder = {.dropped_from_first_token = add_prefix_space ? metaspace.marker : "",
                  .replacements = {{metaspace.marker, " "}}};
}

}  // namespace ck
