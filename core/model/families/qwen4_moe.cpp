// Qwen4 with experts and n-grams. It was first published as qwen4_exp.
#include <algorithm>
#include <cstring>
#include <limits>
#include <set>

#include "formats/gguf/file.hpp"
#include "ir/source_layout.hpp"
#include "model/families/qwen4.hpp"
#include "support/arithmetic.hpp"
#include "support/split_mix.hpp"

namespace ck::families::qwen4_moe {
namespace {

constexpr Part ngram_parts[] = {
    {"ngram_table", "model.layers.{}.ple.ple_embedding.ngram_embedding.shard_{}"},
    {.name = "ngram_table", .gguf = "per_layer_token_embd"},
    {"ngram_table", "model.layers.{}.ple.ple_embedding.ngram_embedding"},
    {"ngram_multipliers", "model.layers.{}.ple.ple_embedding.layer_multipliers"},
    {"ngram_offsets", "model.layers.{}.ple.ple_embedding.ngram_heads_offsets"},
    {"ngram_sizes", "model.layers.{}.ple.ple_embedding.ngram_heads_vocab_sizes"},
    {.name = "ngram_key",
     .safetensors = "model.layers.{}.ple.key_proj",
     .gguf = "blk.{}.ple_key",
     .lora = true},
    {.name = "ngram_value",
     .safetensors = "model.layers.{}.ple.value_proj",
     .gguf = "blk.{}.ple_value",
     .lora = true},
    {"ngram_key_norm", "model.layers.{}.ple.norm_key", "blk.{}.ple_norm_key"},
    {"ngram_query_norm", "model.layers.{}.ple.norm_query", "blk.{}.ple_norm_query"},
    {"ngram_conv_norm", "model.layers.{}.ple.norm_conv", "blk.{}.ple_norm_conv"},
    {.name = "ngram_conv",
     .safetensors = "model.layers.{}.ple.conv1d",
     .gguf = "blk.{}.ple_conv1d",
     .holder = Holder::convolution},
};

int64_t prime_after(int64_t number) {
  for (int64_t candidate = std::max<int64_t>(number + 1, 2);; ++candidate) {
    int64_t divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor != 0) ++divisor;
    if (divisor * divisor > candidate) return candidate;
  }
}

/// Odd, and so small that no product with an id has 64 bits.
std::vector<uint64_t> draw_multipliers(uint64_t seed, int64_t count, int64_t vocab_size) {
  const uint64_t half_bound = std::numeric_limits<int64_t>::max() / vocab_size / 2;
  std::vector<uint64_t> multipliers;
  for (int64_t i = 1; i <= count; ++i) multipliers.push_back(2 * (split_mix(seed, i) % half_bound) + 1);
  return multipliers;
}

void read_ngrams(const Json& config, const Json& numbers, Decoder& decoder) {
  std::set<int64_t> layers;
  for (const Json& number : numbers.items()) layers.insert(number.integer(1, std::ssize(decoder.layers)) - 1);
  if (layers.empty()) return;
  const int64_t length = read_size(config, "ngram_size", 3, Ngrams::max_length);
  const int64_t heads = (length - 1) * read_size(config, "heads_per_ngram", 8);
  const int64_t width = read_size(config, "ple_embed_dim", decoder.hidden_size);
  if (heads == 0 || width % heads != 0)
    config.reject(fmt::format("ple_embed_dim {} is not {} equal heads of n-grams", width, heads));
  if (heads * std::ssize(layers) > Ngrams::max_heads)
    config.reject(fmt::format("there are {} heads of n-grams; the limit is {}", heads * std::ssize(layers),
                              Ngrams::max_heads));
  const Json ends = config.at("eos_token_id");
  const Json end = ends.is_array() && !ends.items().empty() ? ends.items().front() : ends;
  auto seed = static_cast<uint64_t>(config.integer_or("seed", 1234));
  int64_t prime = read_size(config, "ngram_vocab_size_base", 20'000'000, max_positions) - 1;
  for (const int64_t layer : layers) {
    Ngrams ngrams{
        .multipliers = draw_multipliers(std::exchange(seed, seed + 10007), length, decoder.vocab_size),
        .head_dim = width / heads,
        .shards = read_size(config, "split_ngram_parts", 512, max_pieces),
        .end_id = end.integer(0, max_width - 1),
        .taps = read_size(config, "ple_conv_kernel_size", 4, max_taps)};
    for (int64_t head = 0; head < heads; ++head) {
      prime = prime_after(prime);
      ngrams.offsets.push_back(std::exchange(ngrams.table_rows, ngrams.table_rows + prime));
      ngrams.sizes.push_back(prime);
    }
    ngrams.table_rows =
        round_up(ngrams.table_rows, read_size(config, "make_ngram_vocab_size_divisible_by", 128));
    if (ngrams.table_rows > max_positions)
      config.reject(
          fmt::format("the table of n-grams has {} rows; the limit is {}", ngrams.table_rows, max_positions));
    decoder.layers[layer].ngrams = std::move(ngrams);
  }
}

Decoder read_config(const Json& config) {
  Decoder decoder = qwen4::read_dense(config, 4);
  qwen3_5::read_experts(config, 512, 10, decoder);
  if (!config.boolean_or("norm_topk_prob", true)) {
    for (Layer& layer : decoder.layers) std::get<Experts>(layer.feed_forward).routing = "softmax";
  }
  if (const std::optional<Json> layers = config.find("ple_layer_ids")) read_ngrams(config, *layers, decoder);
  return decoder;
}

/// Exactly, which `numbers` is not.
std::vector<uint64_t> long_numbers(const gguf::Entry& entry, int64_t count) {
  std::vector<uint64_t> numbers(count);
  const bool is_long = entry.type == gguf::ValueType::u64 || entry.type == gguf::ValueType::i64;
  if (!is_long || entry.bytes.size() != numbers.size() * sizeof(uint64_t))
    entry.reject(fmt::format("expected {} whole numbers of 64 bits", count));
  std::memcpy(numbers.data(), entry.bytes.data(), entry.bytes.size());
  return numbers;
}

Ngrams read_ngrams(gguf::Settings& settings) {
  const int64_t length = settings.at("ple.ngram_size").integer(2, Ngrams::max_length);
  const int64_t heads =
      (length - 1) * settings.at("ple.heads_per_ngram").integer(1, Ngrams::max_heads / (length - 1));
  const auto table = settings.file().tensors.find("per_layer_token_embd.weight");
  if (table == settings.file().tensors.end() || table->second.shape.size() != 2)
    fail("there is no matrix 'per_layer_token_embd.weight'");
  settings.ignore("ple.image_token_id");
  return {.multipliers = long_numbers(settings.at("ple.layer_multipliers"), length),
          .offsets = long_numbers(settings.at("ple.head_offsets"), heads),
          .sizes = long_numbers(settings.at("ple.head_vocab_sizes"), heads),
          .table_rows = std::clamp<int64_t>(table->second.shape[0], 1, max_positions),
          .head_dim =
              settings.size_or("embedding_length_per_layer_input",
                               std::clamp<int64_t>(table->second.shape[1], 1, max_head_dim), max_head_dim),
          .end_id = settings.at("ple.eos_token_id").integer(0, max_width - 1),
          .taps = settings.at("ple.conv_kernel").integer(1, max_taps)};
}

// The converter writes 0 for layers that the config calls indexed_attention. All published models have 4.
int64_t read_block(gguf::Settings& settings) {
  constexpr const char* key = "attention.compress_ratios";
  std::set<int64_t> blocks;
  for (int64_t layer = 0; layer < settings.at("block_count").integer(1, max_layers); ++layer)
    blocks.insert(settings.of_layer(key, layer, 0, 0));
  blocks.erase(0);
  if (blocks.size() > 1) settings.at(key).reject("blocks that differ by layer are not supported");
  return blocks.empty() ? 4 : *blocks.begin();
}

Decoder read_gguf(gguf::Settings& settings) {
  Decoder decoder = qwen3_5::read_gguf(settings);
  // No key names the output gate, and llama.cpp takes it for a sigmoid.
  qwen4::adopt(decoder,
               {.count = settings.at("hyper_connection.count").integer(1, max_width),
                .rank = settings.at("hyper_connection.low_rank").integer(1, max_width)},
               {.heads = settings.at("attention.indexer.head_count").integer(1, max_width),
                .head_dim = settings.at("attention.indexer.key_length").integer(1, max_head_dim),
                .block = read_block(settings),
                .budget = settings.at("attention.indexer.top_k").integer(1, max_positions)},
               "sigmoid");
  if (const gguf::Entry* layers = settings.find("ple.layers"); layers != nullptr && !layers->bytes.empty())
    decoder.layers[layers->integer(0, std::ssize(decoder.layers) - 1)].ngrams = read_ngrams(settings);
  return decoder;
}

void write_ngrams(const Ngrams& ngrams, int32_t layer, gguf::Description& out) {
  const int64_t length = std::ssize(ngrams.multipliers);
  out.metadata.set_list(out.key("ple.layers"), std::vector{layer});
  out.set_size("ple.ngram_size", length);
  out.set_size("ple.heads_per_ngram", std::ssize(ngrams.sizes) / (length - 1));
  out.metadata.set_list(out.key("ple.layer_multipliers"), ngrams.multipliers);
  out.metadata.set_list(out.key("ple.head_offsets"), ngrams.offsets);
  out.metadata.set_list(out.key("ple.head_vocab_sizes"), ngrams.sizes);
  out.set_size("embedding_length_per_layer_input", ngrams.head_dim);
  out.set_size("ple.eos_token_id", ngrams.end_id);
  out.set_size("ple.conv_kernel", ngrams.taps);
  if (std::ssize(ngrams.sizes) * ngrams.head_dim != out.model.hidden_size)
    out.caveats.emplace_back("llama.cpp will not load the file, as ple_embed_dim is not the hidden size");
  out.keep("ple.image_token_id");
  if (const auto image = out.source_config ? out.source_config->find("image_token_id") : std::nullopt)
    out.set_size("ple.image_token_id", image->integer());
}

void write_gguf(gguf::Description& out) {
  qwen3_5::write_gguf_variant(out, "qwen4exp");
  const Streams& streams = out.model.streams.value();
  const Indexer& indexer = out.attention()->indexer.value();
  out.set_size("hyper_connection.count", streams.count);
  out.set_size("hyper_connection.low_rank", streams.rank);
  out.set_size("attention.indexer.head_count", indexer.heads);
  out.set_size("attention.indexer.key_length", indexer.head_dim);
  out.set_size("attention.indexer.top_k", indexer.budget);
  out.set_by_layer("attention.compress_ratios",
                   out.of_attention<int32_t>([&](const Attention&) { return indexer.block; }));
  for (int32_t index = 0; const Layer& layer : out.model.layers) {
    if (layer.ngrams && out.metadata.find(out.key("ple.layers")) != nullptr)
      fail("qwen4exp has n-grams in one layer at most, and ple_layer_ids names more");
    if (layer.ngrams) write_ngrams(*layer.ngrams, index, out);
    ++index;
  }
}

}  // namespace

Family describe() {
  return qwen4::with_layout(
      {.name = "qwen4_moe",
       .other_names = {"qwen4_moe_text", "qwen4_exp", "qwen4_exp_text"},
       .wrappers = {{"qwen4_moe"}, {"qwen4_exp"}},
       .read_config = read_config,
       .gguf_architecture = "qwen4exp",
       .read_gguf = read_gguf,
       .write_gguf = write_gguf,
       .parts = llama::joined(ngram_parts),
       .derived_tensors = {"layer_multipliers", "ngram_heads_offsets", "ngram_heads_vocab_sizes"}});
}

}  // namespace ck::families::qwen4_moe
