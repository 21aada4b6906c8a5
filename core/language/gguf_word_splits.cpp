#include "language/gguf_word_splits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "language/probe_text.hpp"
#include "support/error.hpp"
#include "text/pre_tokenizer.hpp"
#include "text/word_patterns.hpp"

namespace ck::gguf {
namespace {

constexpr std::string_view each_digit = R"(\p{N})";
constexpr std::string_view each_line_break = R"([\r\n])";

// DeepSeek's first vocabularies list the letters that have two cases.
constexpr std::string_view deepseek_letters =
    R"(\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293})"
    R"(\x{295}-\x{2AF}\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C})"
    R"(\x{38E}-\x{3A1}\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5})"
    R"(\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B})"
    R"(\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45})"
    R"(\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4})"
    R"(\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB})"
    R"(\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115})"
    R"(\x{2119}-\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139}\x{213C}-\x{213F})"
    R"(\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE}\x{2CF2})"
    R"(\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787}\x{A78B}-\x{A78E})"
    R"(\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A})"
    R"(\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2})"
    R"(\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";
constexpr std::string_view deepseek_punctuation =
    R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)";
constexpr std::string_view deepseek_scripts = R"([\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}]+)";
// It starts only where a run does, or a long one would take quadratic time.
constexpr std::string_view final_spaces = R"((?<!\s)\s+\z)";

std::vector<WordSplit> word_splits() {
  return {
      {{"gpt-2", "mpt", "olmo", "modern-bert", "roberta-bpe"}, {gpt2_words}},
      {{"smollm", "refact", "starcoder", "command-r"}, {each_digit, gpt2_words}},
      {{"llama-bpe", "llama3", "llama-v3", "falcon3", "lfm2"}, {llama3_words}, true, true},
      {{"smaug-bpe"}, {llama3_words}, true},
      {{"dbrx"}, {llama3_words}},
      {{"tekken", "pixtral"}, {tekken_words}, true, true},
      {{"gpt-4o"}, {gpt4o_words}},
      {{"qwen2", "deepseek-r1-qwen"}, {qwen2_words}},
      {{"qwen35"}, {qwen35_words}},
      {{"falcon"}, {R"([\p{P}$+<=>^~|`]+)", gpt2_words, "[0-9]{3}"}},
      {{"deepseek-llm"},
       {each_line_break, deepseek_letters, deepseek_punctuation, final_spaces, deepseek_scripts,
        R"(\p{N}+)"}},
      {{"deepseek-coder"}, {each_line_break, R"(\s?\p{L}+)", R"(\s?\p{P}+)", deepseek_scripts, each_digit}},
      {{"default"}, {R"([\p{P}$+<=>^~|]+)", gpt2_words, R"(\p{N}+)", "[0-9]{3}"}},
  };
}

std::vector<std::string> words_of(const std::vector<PreTokenizerStage>& stages, std::string_view text) {
  std::vector<std::string> words;
  const PreTokenizer cutter(stages);
  cutter.feeding([&](PreTokenizer::Word word) { words.emplace_back(word.text); })({text, true});
  return words;
}

}  // namespace

std::vector<PreTokenizerStage> WordSplit::stages() const {
  std::vector<PreTokenizerStage> list;
  list.reserve(patterns.size() + 1);
  for (const std::string_view pattern : patterns) list.emplace_back(stage::Split{std::string(pattern)});
  list.emplace_back(stage::ByteLevel{.split = false});
  return list;
}

WordSplit word_split(const File& file) {
  constexpr std::string_view key = "tokenizer.ggml.pre";
  if (file.metadata.find(key) == nullptr) {
    warn("{}: {} is missing, so text may be split otherwise than in training", file.path.string(), key);
  }
  std::string_view name = file.metadata.string_or(key, "default");
  // The converter takes Granite 3's tokenizer for Refact's, but it does not cut out the digits first.
  if (name == "refact" && file.metadata.string_or("general.architecture", "").starts_with("granite"))
    name = "gpt-2";
  std::vector<std::string_view> known;
  for (const WordSplit& split : word_splits()) {
    if (std::ranges::count(split.names, name) != 0) return split;
    known.insert(known.end(), split.names.begin(), split.names.end());
  }
  fail("{}: \"{:.80}\" is not supported; these are: {}", key, name, fmt::join(known, ", "));
}

// One pattern has many spellings, so they are compared by what they do.
std::string_view name_of_word_split(const TokenizerSpec& spec, std::string_view architecture) {
  const std::string text = probe_text();
  const std::vector<std::string> words = words_of(spec.pre_tokenizer, text);
  std::vector<WordSplit> alike = word_splits();
  std::erase_if(alike, [&](const WordSplit& split) { return words_of(split.stages(), text) != words; });
  if (alike.empty()) fail("its pre_tokenizer cuts words in a way that has no name in tokenizer.ggml.pre");
  const auto best = std::ranges::max_element(alike, {}, [&](const WordSplit& split) {
    return std::pair(split.ignore_merges == std::get<BpeSpec>(spec.model).ignore_merges,
                     split.adds_bos == (spec.single.front().kind == FramePart::Kind::token));
  });
  const auto own =
      std::ranges::find_if(best->names, [&](auto name) { return architecture.starts_with(name); });
  return own == best->names.end() ? best->names.front() : *own;
}

}  // namespace ck::gguf
