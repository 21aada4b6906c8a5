#include "model/dialect_graph.hpp"

#include <fmt/format.h>

#include "model/config.hpp"
#include "model/families/family.hpp"
#include "model/folder.hpp"
#include "model/gguf/architecture.hpp"
#include "model/matching.hpp"
#include "ops/precision.hpp"
#include "support/decimal.hpp"

namespace ck {
namespace {

using dialect::Description;

constexpr const char* position_table = "model.embed_positions";

// The end of each native matrix's name, and the dialect's buffer that holds it.
constexpr std::array<std::pair<std::string_view, const char*>, 10> matrix_names{{
    {"position_embedding.weight", dialect::position_table_name},
    {"embedding.weight", dialect::embedding_name},
    {"head.weight", dialect::head_name},
    {".q.weight", "wq"},
    {".k.weight", "wk"},
    {".v.weight", "wv"},
    {".attention_out.weight", "wo"},
    {".gate.weight", "w1"},
    {".up.weight", "w1"},
    {".down.weight", "w2"},
}};

/// Null for any buffer but a matrix.
const dialect::Buffer* counterpart(const Buffer& buffer, const Description& described) {
  const auto* found =
      std::ranges::find_if(matrix_names, [&](const auto& m) { return buffer.name.ends_with(m.first); });
  return found == matrix_names.end() ? nullptr : described.document.find(found->second);
}

Decoder decoder_of(const Description& described) {
  const CKModelConfig& config = described.document.config;
  Decoder decoder{.family = "llama",
                  .vocab_size = config.vocab_size,
                  .hidden_size = config.hidden_size,
                  .intermediate_size = config.intermediate_size,
                  .num_heads = config.num_heads,
                  .num_kv_heads = config.num_kv_heads,
                  .head_dim = config.hidden_size / config.num_heads,
                  .context_window = config.context_window,
                  .layers = std::vector<DecoderLayer>(config.num_layers),
                  .norm_eps = as_written(config.rms_norm_eps),
                  .activation = "silu",
                  .tied_head = described.tied_head,
                  .parts = llama_parts()};
  if (config.rope_theta > 0) decoder.rope = Rope{as_written(config.rope_theta)};
  if (described.learned_positions) decoder.parts.position_embedding = position_table;
  return decoder;
}

void check_sizes(const Decoder& decoder) {
  if (decoder.vocab_size == 0 || decoder.context_window == 0) {
    fail("config.{} is 0 or absent; set it, or give weights that have a config beside them",
         decoder.vocab_size == 0 ? "vocab_size" : "context_window");
  }
  if (decoder.num_heads % decoder.num_kv_heads != 0) {
    fail("config.num_kv_heads {} does not divide num_attention_heads {}", decoder.num_kv_heads,
         decoder.num_heads);
  }
  if (decoder.rope && decoder.head_dim % 2 != 0)
    fail("a head has {} elements, but RoPE needs an even number", decoder.head_dim);
}

/// Joins what the file says with what the checkpoint says. The file rules wherever the dialect lets
/// it speak, and the checkpoint elsewhere.
class Reconciliation {
 public:
  Reconciliation(const Description& described, const fs::path& file, const StoredTensors& checkpoint)
      : described_(described),
        file_(file),
        checkpoint_(checkpoint),
        said_(decoder_of(described)),
        model_(said_) {}

  Decoder run(const fs::path& home) && {
    read_own_description(home);
    compare_sizes();
    settle_positions();
    model_.norm_eps = settled("rms_norm_eps", said_.norm_eps, model_.norm_eps);
    // The dialect's writers copy the stated window, whatever the scaling.
    if (said_.context_window != 0 && said_.context_window != model_.stated_window)
      model_.context_window = said_.context_window;
    // The file binds every bias, and so means those that are stored.
    model_.qkv_bias |= find(first_layer(model_.parts.q) + ".bias") != nullptr;
    model_.attention_out_bias |= find(first_layer(model_.parts.attention_out) + ".bias") != nullptr;
    model_.mlp_bias |= find(first_layer(model_.parts.up) + ".bias") != nullptr;
    check_sizes(model_);
    report_what_was_followed();
    return std::move(model_);
  }

 private:
  std::string first_layer(const std::string& part) const { return model_.parts.layers + "0." + part; }

  const StoredTensor* find(const std::string& name) const {
    const auto found = checkpoint_.tensors().find(stored_name(name, checkpoint_));
    return found == checkpoint_.tensors().end() ? nullptr : &found->second;
  }

  int64_t rows_of(const std::string& part, int64_t fallback) const {
    const StoredTensor* tensor = find(part + ".weight");
    const bool usable =
        tensor != nullptr && tensor->shape.size() == 2 && tensor->shape[0] >= model_.num_heads;
    return usable ? tensor->shape[0] : fallback;
  }

  void read_own_description(const fs::path& home) {
    if (gguf::is_gguf(home)) {
      model_ = gguf::read_decoder(gguf::File::read(home));
    } else if (is_present(home / files::config)) {
      const Json config = Json::load(home / files::config);
      model_ = read_config(config);
      theta_is_hidden_ = !config.find("rope_theta");
    } else {
      infer_from_tensors();
    }
    if (model_.norm != Norm::rms || model_.parts.gate.empty()) {
      fail("its nodes are RMSNorm and SwiGLU, but {} is a {} model; name that as MODEL", home.string(),
           model_.family);
    }
  }

  void infer_from_tensors() {
    warn("{}: there is no {} beside it, so any RoPE scaling or sliding window is unknown",
         checkpoint_.path().string(), files::config);
    PartNames& parts = model_.parts;
    if (model_.vocab_size == 0) model_.vocab_size = rows_of(parts.embedding, 0);
    model_.head_dim = rows_of(first_layer(parts.q), model_.num_heads * model_.head_dim) / model_.num_heads;
    model_.tied_head = find(parts.head + ".weight") == nullptr || said_.tied_head;
    if (find(first_layer("self_attn.q_norm.weight")) != nullptr) {
      parts.q_norm = "self_attn.q_norm";
      parts.k_norm = "self_attn.k_norm";
    }
  }

  void compare_sizes() const {
    const auto compare = [&](const char* key, int64_t said, int64_t stored) {
      if (said != stored)
        fail("config.{} is {}, but the model in {} has {}", key, said, checkpoint_.path().string(), stored);
    };
    compare("num_layers", std::ssize(said_.layers), std::ssize(model_.layers));
    compare("hidden_size", said_.hidden_size, model_.hidden_size);
    compare("intermediate_size", said_.intermediate_size, model_.intermediate_size);
    compare("num_attention_heads", said_.num_heads, model_.num_heads);
    compare("num_kv_heads", said_.num_kv_heads, model_.num_kv_heads);
    if (said_.vocab_size != 0) compare("vocab_size", said_.vocab_size, model_.vocab_size);
  }

  /// The file's value, or the checkpoint's where the file has only rounded it.
  double settled(const char* key, double said, double stored) const {
    if (static_cast<float>(said) == static_cast<float>(stored)) return stored;
    warn("{}: using its config.{} of {}, though the checkpoint has {}", file_.string(), key, said, stored);
    return said;
  }

  void settle_positions() {
    if (said_.rope) {
      model_.rope->change_theta(settled("rope_theta", said_.rope->theta, model_.rope->theta));
      return;
    }
    const bool has_table = find(std::string(position_table) + ".weight") != nullptr;
    // The dialect's writers put 0 when they find no "rope_theta" at the top of the config.
    if (theta_is_hidden_ && !has_table)
      return followed_.push_back(fmt::format("a rope_theta of {}", model_.rope->theta));
    if (described_.learned_positions && !has_table) {
      fail("config.rope_theta is 0, so it needs '{}', but {} has no tensor '{}.weight'",
           dialect::position_table_name, checkpoint_.path().string(), position_table);
    }
    if (model_.rope) warn("{}: using no RoPE, as its config.rope_theta is 0", file_.string());
    model_.rope.reset();
    // In a backward file, has_pos_emb may be false whatever the model.
    if (described_.learned_positions || (has_table && described_.pass == dialect::Pass::backward)) {
      model_.parts.position_embedding = position_table;
    }
  }

  void report_what_was_followed() {
    const auto note = [&](bool differs, std::string what) {
      if (differs) followed_.push_back(std::move(what));
    };
    const auto any_layer = [&](auto member) {
      return std::ranges::any_of(model_.layers,
                                 [&](const DecoderLayer& l) { return static_cast<bool>(l.*member); });
    };
    note(model_.tied_head != said_.tied_head, model_.tied_head ? "a tied head" : "an untied head");
    note(model_.head_dim != said_.head_dim, fmt::format("a head_dim of {}", model_.head_dim));
    note(model_.rope && *model_.rope != Rope{model_.rope->theta}, "RoPE scaling");
    note(!model_.parts.q_norm.empty(), "QK-norm");
    note(any_layer(&DecoderLayer::sliding), fmt::format("a sliding window of {}", model_.sliding_window));
    note(any_layer(&DecoderLayer::scale), "an attention scale");
    note(model_.activation != said_.activation, "the activation " + model_.activation);
    if (followed_.empty()) return;
    warn("{}: following the checkpoint, which has what the file does not say: {}", file_.string(),
         fmt::join(followed_, ", "));
  }

  const Description& described_;
  const fs::path& file_;
  const StoredTensors& checkpoint_;
  Decoder said_;
  Decoder model_;
  bool theta_is_hidden_ = false;
  std::vector<std::string> followed_;
};

// The dialect has one dtype for all layers, which its writers take from the first, or leave as fp32.
void warn_of_other_dtypes(const Graph& graph, const Description& described, const fs::path& file) {
  for (const Buffer& buffer : graph.buffers) {
    const dialect::Buffer* said = buffer.layer > 0 ? nullptr : counterpart(buffer, described);
    if (said == nullptr || said->dtype == CK_DT_FP32 || dialect::dtypes[said->dtype] == name_of(buffer.dtype))
      continue;
    return warn("{}: buffer '{}' is {}, but weights are used as stored, here as {}, unless a dtype is chosen",
                file.string(), said->name, dialect::dtypes[said->dtype], name_of(buffer.dtype));
  }
}

}  // namespace

Graph upgrade(const Description& described) {
  const Decoder decoder = decoder_of(described);
  check_sizes(decoder);
  Graph graph = build_graph(decoder);
  const auto is_narrow = [&](const Buffer& buffer) {
    const dialect::Buffer* said = counterpart(buffer, described);
    return said != nullptr && said->dtype != CK_DT_FP32;
  };
  // This settles the caches, before each matrix takes its own type.
  if (std::ranges::any_of(graph.buffers, is_narrow)) set_weight_dtype(graph, DType::fp16);
  for (Buffer& buffer : graph.buffers) {
    const dialect::Buffer* said = counterpart(buffer, described);
    if (said == nullptr) continue;
    const std::optional<DType> dtype = parse_dtype(dialect::dtypes[said->dtype]);
    if (!dtype) fail("buffer '{}': {} weights are not supported", said->name, dialect::dtypes[said->dtype]);
    buffer.dtype = *dtype;
  }
  return graph;
}

Graph upgrade(const Description& described, const fs::path& file, const StoredTensors& checkpoint,
              const fs::path& home) {
  Graph graph = build_graph(Reconciliation(described, file, checkpoint).run(home), checkpoint);
  warn_of_other_dtypes(graph, described, file);
  return graph;
}

}  // namespace ck
