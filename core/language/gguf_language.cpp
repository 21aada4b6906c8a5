#include "language/gguf_language.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/format.h>

#include "language/chat_formats.hpp"
#include "language/gguf_vocabulary.hpp"
#include "language/stop_tokens.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

// A file has room for three stop ids, and many lack the one that ends a turn, or call it plain text.
std::vector<TokenId> read_stop_ids(const Vocabulary& vocabulary) {
  const std::array stated{vocabulary.id_of("eos"), vocabulary.id_of("eot"), vocabulary.id_of("eom")};
  const auto has = [&](std::string_view token) { return vocabulary.has(token); };
  std::vector<TokenId> ids;
  for (TokenId id = 0; id < std::ssize(vocabulary.tokens()); ++id) {
    const bool listed = vocabulary.is_spelt_as_stop(id) || std::ranges::count(stated, std::optional(id)) != 0;
    if (listed && ends_reply(vocabulary.tokens()[id], has)) ids.push_back(id);
  }
  return ids;
}

std::vector<TokenId> read_suppressed(const Metadata& metadata, const Vocabulary& vocabulary) {
  const Entry* entry = metadata.find(ggml_key("suppress_tokens"));
  if (entry == nullptr) return {};
  std::vector<TokenId> ids;
  for (const double id : entry->numbers()) {
    if (id >= 0 && id < static_cast<double>(vocabulary.tokens().size()))
      ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
}

// The converter copies these from generation_config.json, but leaves do_sample behind.
void read_sampling(const Metadata& metadata, GenerationConfig& config) {
  const auto read = [&](std::string_view name, double& value, bool is_probability) {
    const Entry* entry = metadata.find(fmt::format("general.sampling.{}", name));
    if (entry == nullptr) return false;
    value = entry->number();
    if (value < 0) entry->reject("must not be negative");
    if (is_probability && value > 1) entry->reject("must not be above 1");
    return true;
  };
  config.do_sample |= read("temp", config.temperature, false);
  config.do_sample |= read("top_p", config.top_p, true);
  config.do_sample |= read("min_p", config.min_p, true);
  read("penalty_repeat", config.repetition_penalty, false);
  if (config.repetition_penalty == 0) fail("general.sampling.penalty_repeat: must be above 0");
  constexpr int64_t llama_cpp_last_n = 64;
  const Entry* last_n = metadata.find("general.sampling.penalty_last_n");
  config.penalty_last_n =
      last_n == nullptr ? llama_cpp_last_n : last_n->integer(-1, std::numeric_limits<int32_t>::max());
  if (const Entry* top_k = metadata.find("general.sampling.top_k")) {
    config.top_k = std::max<int64_t>(top_k->integer(-1, std::numeric_limits<int32_t>::max()), 0);
    config.do_sample = true;
  }
}

void warn_of_other_samplers(const File& file) {
  for (const char* name : {"xtc_probability", "mirostat", "sequence"}) {
    const Entry* entry = file.metadata.find(fmt::format("general.sampling.{}", name));
    if (entry != nullptr && !entry->is_off()) warn("{}: {} is not applied", file.path.string(), entry->key);
  }
}

}  // namespace

std::optional<ChatTemplate> read_chat_template(const File& file) {
  const Entry* entry = file.metadata.find("tokenizer.chat_template");
  if (entry == nullptr || entry->is_off()) return std::nullopt;
  std::map<std::string, std::string> spellings;
  const std::string_view source = about(file.path.string(), [&] {
    const Vocabulary vocabulary(file.metadata);
    for (const auto& [role, name] : {std::pair("bos", "bos_token"),
                                     {"eos", "eos_token"},
                                     {"unknown", "unk_token"},
                                     {"padding", "pad_token"}}) {
      if (const auto id = vocabulary.id_of(role)) spellings[name] = vocabulary.tokens()[*id];
    }
    return entry->string();
  });
  const std::string origin = fmt::format("{}: {}", file.path.string(), entry->key);
  if (const Entry* for_tools = file.metadata.find("tokenizer.chat_template.tool_use");
      for_tools != nullptr && !is_format_name(source)) {
    const std::string_view other = about(file.path.string(), [&] { return for_tools->string(); });
    return ChatTemplate::from_named({{"default", {std::string(source), origin}},
                                     {"tool_use", {std::string(other), origin + ".tool_use"}}},
                                    origin, spellings);
  }
  if (!is_format_name(source)) return ChatTemplate(source, origin, std::move(spellings));
  return ChatTemplate(about(origin, [&] { return template_of_format(source); }), origin,
                      std::move(spellings));
}

GenerationConfig read_generation_config(const File& file) {
  return about(file.path.string(), [&] {
    const Vocabulary vocabulary(file.metadata);
    GenerationConfig config{.stop_ids = read_stop_ids(vocabulary), .bos_id = vocabulary.id_of("bos")};
    config.rules.suppress_tokens = read_suppressed(file.metadata, vocabulary);
    read_sampling(file.metadata, config);
    warn_of_other_samplers(file);
    return config;
  });
}

}  // namespace ck::gguf
