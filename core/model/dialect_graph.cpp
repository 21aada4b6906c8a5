#include "model/dialect_graph.hpp"

#include <fmt/format.h>

#include "model/config.hpp"
#include "model/family.hpp"
#include "model/folder.hpp"
#include "model/gguf/architecture.hpp"
#include "model/matching.hpp"
#include "ops/precision.hpp"
#include "support/decimal.hpp"
#include "support/optional_file.hpp"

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

/// The layers of a model that the dialect can describe differ in their windows and scales alone.
const Attention& attention_of(const Decoder& decoder) {
  return std::get<Attention>(decoder.layers.front().mixer);
}
const Mlp& mlp_of(const Decoder& decoder) { return std::get<Mlp>(decoder.layers.front().feed_forward); }

bool is_swiglu_layer(const Layer& layer) {
  const Mlp* mlp = std::get_if<Mlp>(&layer.feed_forward);
  return std::holds_alternative<Attention>(layer.mixer) && mlp != nullptr && mlp->gated;
}

/// The dialect has one RoPE for all layers, and no multipliers or further norms.
bool fits_the_dialect(const Decoder& decoder) {
  const auto fits = [&](const Layer& layer) {
    return is_swiglu_layer(layer) && std::get<Attention>(layer.mixer).rope == attention_of(decoder).rope &&
           layer.branch_scale == 1 && !layer.norms.after_mixer;
  };
  return !decoder.readout && decoder.norm.kind == Norm::Kind::rms &&
         std::ranges::all_of(decoder.layers, fits) && attention_of(decoder).rope != nullptr &&
         decoder.embedding_scale == 1 && decoder.logit_scale == 1;
}

StoredParts parts_of(std::string_view family) {
  return families_named(family).front().stored_parts(Format::safetensors);
}

void learn_positions(Decoder& decoder) {
  decoder.learned_positions = true;
  decoder.parts["position_embedding"] = {position_table};
}

Decoder decoder_of(const Description& described) {
  const CKModelConfig& config = described.document.config;
  Attention attention{.heads = config.num_heads,
                      .kv_heads = config.num_kv_heads,
                      .head_dim = config.hidden_size / config.num_heads};
  if (config.rope_theta > 0)
    attention.rope = std::make_shared<const Rope>(Rope{as_written(config.rope_theta)});
  const Mlp mlp{.width = config.intermediate_size, .activation = "silu", .gated = true};
  Decoder decoder{.family = "llama",
                  .vocab_size = config.vocab_size,
                  .hidden_size = config.hidden_size,
                  .context_window = config.context_window,
                  .layers = std::vector(config.num_layers, Layer{attention, mlp}),
                  .norm = {Norm::Kind::rms, as_written(config.rms_norm_eps)},
                  .tied_head = described.tied_head,
                  .parts = parts_of("llama")};
  if (described.learned_positions) learn_positions(decoder);
  return decoder;
}

void check_sizes(const Decoder& decoder) {
  if (decoder.vocab_size == 0 || decoder.context_window == 0) {
    fail("config.{} is 0 or absent; set it, or give weights that have a config beside them",
         decoder.vocab_size == 0 ? "vocab_size" : "context_window");
  }
  const Attention& attention = attention_of(decoder);
  if (attention.heads % attention.kv_heads != 0) {
    fail("config.num_kv_heads {} does not divide num_attention_heads {}", attention.kv_heads,
         attention.heads);
  }
  if (attention.rope && attention.head_dim % 2 != 0)
    fail("a head has {} elements, but RoPE needs an even number", attention.head_dim);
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
    model_.norm.eps = settled("rms_norm_eps", said_.norm.eps, model_.norm.eps);
    // The dialect's writers copy the stated window, whatever the scaling.
    if (said_.context_window != 0 && said_.context_window != model_.stated_window)
      model_.context_window = said_.context_window;
    // The file binds every bias, and so means those that are stored.
    for (Layer& layer : model_.layers) {
      std::get<Attention>(layer.mixer).qkv_bias |= find(first_layer("q") + ".bias") != nullptr;
      std::get<Attention>(layer.mixer).out_bias |= find(first_layer("attention_out") + ".bias") != nullptr;
      std::get<Mlp>(layer.feed_forward).bias |= find(first_layer("up") + ".bias") != nullptr;
    }
    check_sizes(model_);
    report_what_was_followed();
    return std::move(model_);
  }

 private:
  std::string first_layer(const char* part) const { return model_.parts.at(part).in_layer(0); }

  void set_rope(const std::shared_ptr<const Rope>& rope) {
    for (Layer& layer : model_.layers) std::get<Attention>(layer.mixer).rope = rope;
  }

  const StoredTensor* find(const std::string& name) const {
    return find_stored(name, families_named(model_.family), checkpoint_.tensors()).tensor;
  }

  int64_t rows_of(const std::string& part, int64_t fallback) const {
    const StoredTensor* tensor = find(part + ".weight");
    const bool usable =
        tensor != nullptr && tensor->shape.size() == 2 && tensor->shape[0] >= attention_of(model_).heads;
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
    if (!fits_the_dialect(model_)) {
      fail("its nodes are RMSNorm and SwiGLU, but {} is a {} model; name that as MODEL", home.string(),
           model_.family);
    }
  }

  void infer_from_tensors() {
    warn("{}: there is no {} beside it, so any RoPE scaling or sliding window is unknown",
         checkpoint_.path().string(), files::config);
    if (model_.vocab_size == 0) model_.vocab_size = rows_of(first_layer("embedding"), 0);
    model_.tied_head = find(first_layer("head") + ".weight") == nullptr || said_.tied_head;
    // They are Llama's, and the norms of q and k.
    model_.parts.merge(parts_of("qwen3"));
    Attention attention = attention_of(model_);
    attention.head_dim = rows_of(first_layer("q"), attention.heads * attention.head_dim) / attention.heads;
    attention.qk_norm = find(first_layer("q_norm") + ".weight") != nullptr;
    for (Layer& layer : model_.layers) layer.mixer = attention;
  }

  void compare_sizes() const {
    const auto compare = [&](const char* key, int64_t said, int64_t stored) {
      if (said != stored)
        fail("config.{} is {}, but the model in {} has {}", key, said, checkpoint_.path().string(), stored);
    };
    compare("num_layers", std::ssize(said_.layers), std::ssize(model_.layers));
    compare("hidden_size", said_.hidden_size, model_.hidden_size);
    compare("intermediate_size", mlp_of(said_).width, mlp_of(model_).width);
    compare("num_attention_heads", attention_of(said_).heads, attention_of(model_).heads);
    compare("num_kv_heads", attention_of(said_).kv_heads, attention_of(model_).kv_heads);
    if (said_.vocab_size != 0) compare("vocab_size", said_.vocab_size, model_.vocab_size);
  }

  /// The file's value, or the checkpoint's where the file has only rounded it.
  double settled(const char* key, double said, double stored) const {
    if (static_cast<float>(said) == static_cast<float>(stored)) return stored;
    warn("{}: using its config.{} of {}, though the checkpoint has {}", file_.string(), key, said, stored);
    return said;
  }

  void settle_positions() {
    const std::shared_ptr<const Rope> stored = attention_of(model_).rope;
    if (const std::shared_ptr<const Rope>& said = attention_of(said_).rope) {
      const auto rope = std::make_shared<Rope>(*stored);
      rope->change_theta(settled("rope_theta", said->theta, stored->theta));
      return set_rope(rope);
    }
    const bool has_table = find(std::string(position_table) + ".weight") != nullptr;
    // The dialect's writers put 0 when they find no "rope_theta" at the top of the config.
    if (theta_is_hidden_ && !has_table)
      return followed_.push_back(fmt::format("a rope_theta of {}", stored->theta));
    if (described_.learned_positions && !has_table) {
      fail("config.rope_theta is 0, so it needs '{}', but {} has no tensor '{}.weight'",
           dialect::position_table_name, checkpoint_.path().string(), position_table);
    }
    if (stored) warn("{}: using no RoPE, as its config.rope_theta is 0", file_.string());
    set_rope(nullptr);
    // In a backward file, has_pos_emb may be false whatever the model.
    if (described_.learned_positions || (has_table && described_.pass == dialect::Pass::backward)) {
      learn_positions(model_);
    }
  }

  void report_what_was_followed() {
    const auto note = [&](bool differs, std::string what) {
      if (differs) followed_.push_back(std::move(what));
    };
    int64_t window = 0;
    for (const Layer& layer : model_.layers)
      window = std::max(window, std::get<Attention>(layer.mixer).window);
    const Attention& attention = attention_of(model_);
    const std::string& activation = mlp_of(model_).activation;
    note(model_.tied_head != said_.tied_head, model_.tied_head ? "a tied head" : "an untied head");
    note(attention.head_dim != attention_of(said_).head_dim,
         fmt::format("a head_dim of {}", attention.head_dim));
    note(attention.rope && *attention.rope != Rope{attention.rope->theta}, "RoPE scaling");
    note(attention.qk_norm, "QK-norm");
    note(window != 0, fmt::format("a sliding window of {}", window));
    note(attention.scale.has_value(), "an attention scale");
    note(activation != mlp_of(said_).activation, "the activation " + activation);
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
