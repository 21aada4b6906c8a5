#include <charconv>

#include <boost/json/value.hpp>

#include "dialect/decoder.hpp"
#include "dialect/file.hpp"
#include "support/json_format.hpp"

namespace ck::dialect {
namespace {

namespace json = boost::json;

json::value text_or_null(const std::string& text) { return text.empty() ? json::value() : json::value(text); }
json::value flag_or_null(std::optional<bool> flag) { return flag ? json::value(*flag) : json::value(); }

/// Nine digits, which give the same fp32 back, and no fraction where there is none.
json::value nine_digits(float number) {
  const std::string text = fmt::format("{:.9g}", static_cast<double>(number));
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  if (text.find_first_of(".e") == std::string::npos) return static_cast<int64_t>(value);
  return value;
}

void check_lowering(const Lowering& lowering, const Document& document) {
  constexpr std::array<std::string_view, 4> modes{"prefill", "decode", "backward", "unknown"};
  if (std::ranges::count(modes, lowering.mode) == 0) fail("unknown mode \"{}\"", lowering.mode);
  const CKMemPlan& plan = *lowering.plan;
  const int64_t spans = plan.spans == nullptr ? 0 : plan.num_spans;
  if (spans != std::ssize(document.buffers)) {
    fail("the plan has {} spans for {} buffers", spans, document.buffers.size());
  }
}

class Writer {
 public:
  Writer(const Document& document, const Lowering& lowering)
      : document_(document),
        config_(document.config),
        lowering_(lowering),
        tokens_(lowering.tokens < 0 ? config_.context_window : lowering.tokens) {}

  json::object root() const {
    json::object root{{"version", version}};
    root["notes"].emplace_array();
    root["config"] = config();
    root["dimensions"] = dimensions();
    root["meta"] = json::object{{"has_pos_emb", document_.has_pos_emb},
                                {"tie_word_embeddings", flag_or_null(document_.tie_word_embeddings)},
                                {"fused_qkv", flag_or_null(document_.fused_qkv)},
                                {"gated_mlp", flag_or_null(document_.gated_mlp)}};
    if (is_lowered()) {
      root["lowering"] = lowering();
      root["memory_plan"] = memory_plan(*lowering_.plan);
    }
    json::array& buffers = root["buffers"].emplace_array();
    for (size_t i = 0; i < document_.buffers.size(); ++i) buffers.emplace_back(buffer(i));
    json::array& nodes = root["nodes"].emplace_array();
    for (const Node& each : document_.nodes) {
      if (!is_lowered() || is_kept(each, config_, lowering_.mode)) nodes.emplace_back(node(each));
    }
    return root;
  }

 private:
  bool is_lowered() const { return lowering_.plan != nullptr; }

  json::object config() const {
    json::object config;
    for (const SizeField& field : size_fields) config[field.key] = config_.*field.member;
    config["rms_norm_eps"] = nine_digits(config_.rms_norm_eps);
    config["rope_theta"] = nine_digits(config_.rope_theta);
    return config;
  }

  json::array dimensions() const {
    json::array list;
    for (int id = 0; id < CK_DIM_END; ++id) {
      const CKDimKind dim = dims.checked(id);
      list.emplace_back(
          json::object{{"id", id}, {"name", dims[dim]}, {"value", extent_of({dim}, config_, tokens_)}});
    }
    return list;
  }

  json::object lowering() const {
    json::object step{
        {"mode", lowering_.mode}, {"training", lowering_.mode == "backward"}, {"tokens", tokens_}};
    if (lowering_.base_context_window >= 0) step["base_context_window"] = lowering_.base_context_window;
    return step;
  }

  json::object memory_plan(const CKMemPlan& plan) const {
    json::object totals;
    for (size_t i = 0; i < arenas.words.size(); ++i) totals[arenas.words[i]] = plan.total_bytes[i];
    json::array spans;
    for (int i = 0; i < plan.num_spans; ++i) {
      const CKMemSpan& span = plan.spans[i];
      spans.emplace_back(json::object{{"name", document_.buffers[i].name},
                                      {"arena", arenas[arenas.of_c(span.arena)]},
                                      {"offset_bytes", span.offset_bytes},
                                      {"size_bytes", span.size_bytes},
                                      {"enabled", span.size_bytes > 0}});
    }
    return {{"alignment_bytes", plan.alignment_bytes},
            {"total_bytes", std::move(totals)},
            {"buffers", std::move(spans)}};
  }

  // A step of one token still needs every position. But no shape may claim more than its span holds,
  // and C-Kernel-Engine's planner gives these tables the rows of the step.
  int64_t rows_of(size_t index) const {
    const Buffer& buffer = document_.buffers[index];
    if (!is_position_table(buffer)) return tokens_;
    const bool fits = !is_lowered() || static_cast<double>(lowering_.plan->spans[index].size_bytes) >=
                                           bytes_of(buffer, config_);
    return fits ? config_.context_window : tokens_;
  }

  json::object buffer(size_t index) const {
    const Buffer& buffer = document_.buffers[index];
    json::array shape;
    json::array resolved;
    for (const Axis& axis : buffer.shape) {
      shape.emplace_back(json::object{{"dim", dims[axis.dim]},
                                      {"dim_id", static_cast<int>(axis.dim)},
                                      {"mult", axis.mult},
                                      {"div", axis.div}});
      resolved.emplace_back(extent_of(axis, config_, rows_of(index)));
    }
    return {{"name", buffer.name},
            {"scope", scopes[buffer.scope]},
            {"role", roles[buffer.role]},
            {"dtype", dtypes[buffer.dtype]},
            {"optional", buffer.optional ? 1 : 0},
            {"shape", std::move(shape)},
            {"resolved_shape", std::move(resolved)},
            {"alias_of", text_or_null(buffer.alias_of)},
            {"condition", text_or_null(buffer.condition)}};
  }

  json::object node(const Node& node) const {
    const bool infers = is_lowered() && (lowering_.mode == "prefill" || lowering_.mode == "decode");
    json::array bindings;
    for (const auto& [arg, buffer] : node.bindings)
      bindings.emplace_back(json::object{{"arg", arg}, {"buffer", buffer}});
    return {{"layer", node.layer},
            {"op", node.op},
            {"kernel", node.kernel},
            {"kernel_variant", node.kernel},
            {"kernel_dtype", dtypes[node.kernel_dtype]},
            {"flags", node.flags | (infers ? CK_IR_V2_NODE_INFERENCE_ONLY : CK_IR_V2_NODE_NONE)},
            {"condition", text_or_null(node.condition)},
            {"bindings", std::move(bindings)}};
  }

  const Document& document_;
  const CKModelConfig& config_;
  const Lowering& lowering_;
  int64_t tokens_;
};

}  // namespace

void write_document(const Document& document, const Lowering& lowering, const fs::path& file) {
  if (lowering.plan != nullptr) check_lowering(lowering, document);
  const std::string text = format_json(Writer(document, lowering).root(), 2);
  // A caller's strings need not be UTF-8.
  Json::parse(text, file.string());
  OutputFile target(file);
  target.write(text);
  target.commit();
}

}  // namespace ck::dialect
