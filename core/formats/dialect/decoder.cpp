#include "dialect/decoder.hpp"

#include <sstream>

namespace ck::dialect {
namespace {

std::vector<std::string> words_of(const char* text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

/// The axes are the letters of `shape_of`.
struct BufferRow {
  const char* name;
  CKBufferRole role;
  const char* axes;
  const char* condition = "";
  bool optional = false;
};

constexpr CKBufferRole weight = CK_ROLE_WEIGHT;
constexpr CKBufferRole activation = CK_ROLE_ACTIVATION;
constexpr CKBufferRole output = CK_ROLE_OUTPUT;

// clang-format off
constexpr BufferRow global_buffers[] = {
    {"token_emb", weight, "VE"},             {"pos_emb", weight, "TE", "has_pos_emb"},
    {"embedded_input", activation, "TE"},
    {"rope_cos_cache", activation, "TR", "rope_theta"},
    {"rope_sin_cache", activation, "TR", "rope_theta"},
    {"final_ln_weight", weight, "E"},        {"final_ln_bias", weight, "E"},
    {"final_ln_mean", activation, "T"},      {"final_ln_rstd", activation, "T"},
    {"final_output", activation, "TE"},
    {"lm_head_weight", weight, "VE"},        {"logits", activation, "TV"},
    {"d_token_emb", CK_ROLE_GRAD, "VE"},     {"d_pos_emb", CK_ROLE_GRAD, "TE"},
    {"d_final_output", CK_ROLE_GRAD, "TE"},  {"d_final_input", CK_ROLE_GRAD, "TE"},
    {"d_final_ln_weight", CK_ROLE_GRAD, "E"}, {"d_logits", CK_ROLE_GRAD, "TV"},
};

constexpr BufferRow layer_buffers[] = {
    {"input", CK_ROLE_INPUT, "TE"},
    {"ln1_gamma", weight, "E"},  {"ln1_out", output, "TE"},  {"ln1_rstd", activation, "T", "", true},
    {"wq", weight, "HDE"},       {"bq", weight, "HD"},
    {"wk", weight, "KDE"},       {"bk", weight, "KD"},
    {"wv", weight, "KDE"},       {"bv", weight, "KD"},
    {"q", output, "HTD"},        {"k", output, "KTD"},       {"v", output, "KTD"},
    {"scores", activation, "HCC", "training_enabled"},       {"attn_out", output, "HTD"},
    {"wo", weight, "HED"},       {"bo", weight, "E"},        {"proj_tmp", output, "TE"},
    {"proj_scratch", CK_ROLE_SCRATCH, "TE"},                 {"residual1", output, "TE"},
    {"ln2_gamma", weight, "E"},  {"ln2_out", output, "TE"},  {"ln2_rstd", activation, "T", "", true},
    {"w1", weight, "GE"},        {"b1", weight, "G"},        {"fc1_out", output, "TG"},
    {"swiglu_out", output, "TI"},
    {"w2", weight, "EI"},        {"b2", weight, "E"},        {"mlp_out", output, "TE"},
    {"output", output, "TE"},
};
// clang-format on

/// Each of these has a gradient d_NAME of its own shape.
constexpr const char* differentiated =
    "output residual1 mlp_out swiglu_out w2 b2 fc1_out ln2_out w1 b1 ln2_gamma input proj_tmp attn_out wo bo "
    "q k v scores ln1_out wq bq wk bk wv bv ln1_gamma";

/// A binding is ARG=BUFFER, or one word that is both.
struct Step {
  const char* op;
  const char* kernel;
  const char* bindings;
  const char* condition = "";
};

constexpr std::array<Step, 11> forward_steps{{
    {"rmsnorm", "rmsnorm_forward", "input gamma=ln1_gamma out=ln1_out rstd=ln1_rstd"},
    {"qkv_project", "ck_qkv_project_head_major", "input=ln1_out wq bq wk bk wv bv q k v"},
    {"rope", "rope_forward_qk", "q k cos_cache=rope_cos_cache sin_cache=rope_sin_cache", "rope_theta>0"},
    {"attention", "attention_forward_causal_head_major_gqa", "q k v scores attn_out"},
    {"attn_proj", "ck_attention_project_head_major", "attn_out wo bo proj_tmp proj_scratch"},
    {"residual_add", "ck_residual_add_token_major", "a=input b=proj_tmp out=residual1"},
    {"rmsnorm", "rmsnorm_forward", "input=residual1 gamma=ln2_gamma out=ln2_out rstd=ln2_rstd"},
    {"mlp_up", "gemm_blocked_serial", "input=ln2_out w1 b1 fc1_out"},
    {"swiglu", "swiglu_forward", "fc1_out swiglu_out"},
    {"mlp_down", "gemm_blocked_serial", "swiglu_out w2 b2 mlp_out"},
    {"residual_add", "ck_residual_add_token_major", "a=residual1 b=mlp_out out=output"},
}};

constexpr std::array<Step, 11> backward_steps{{
    {"residual_add", "ck_residual_add_backward", "d_out=d_output d_a=d_residual1 d_b=d_mlp_out"},
    {"mlp_down", "fc2_backward_kernel", "d_out=d_mlp_out swiglu_out w2 d_input=d_swiglu_out d_w2 d_b2"},
    {"swiglu", "swiglu_backward", "fc1_out d_out=d_swiglu_out d_input=d_fc1_out"},
    {"mlp_up", "fc1_backward_kernel", "d_out=d_fc1_out input=ln2_out w1 d_input=d_ln2_out d_w1 d_b1"},
    {"rmsnorm", "rmsnorm_backward",
     "d_out=d_ln2_out input=residual1 gamma=ln2_gamma rstd=ln2_rstd d_input=d_residual1 d_gamma=d_ln2_gamma"},
    {"residual_add", "ck_residual_add_backward", "d_out=d_residual1 d_a=d_input d_b=d_proj_tmp"},
    {"attn_proj", "ck_attention_project_head_major_backward",
     "d_out=d_proj_tmp attn_out wo d_attn_out d_wo d_bo"},
    {"attention", "attention_backward_causal_head_major_gqa",
     "d_out=d_attn_out q k v scores d_q d_k d_v d_scores"},
    {"rope", "rope_backward_qk",
     "d_q_out=d_q d_k_out=d_k d_q d_k cos_cache=rope_cos_cache sin_cache=rope_sin_cache", "rope_theta>0"},
    {"qkv_project", "ck_qkv_project_head_major_backward",
     "d_q d_k d_v input=ln1_out wq wk wv d_input=d_ln1_out d_wq d_bq d_wk d_bk d_wv d_bv"},
    {"rmsnorm", "rmsnorm_backward",
     "d_out=d_ln1_out input gamma=ln1_gamma rstd=ln1_rstd d_input d_gamma=d_ln1_gamma"},
}};

std::vector<Axis> shape_of(std::string_view letters) {
  constexpr std::string_view alphabet = "TEDHKCIVGR";
  constexpr std::array<Axis, alphabet.size()> axes{{{CK_DIM_TOKENS},
                                                    {CK_DIM_ALIGNED_EMBED},
                                                    {CK_DIM_ALIGNED_HEAD},
                                                    {CK_DIM_NUM_HEADS},
                                                    {CK_DIM_NUM_KV_HEADS},
                                                    {CK_DIM_ALIGNED_CTX},
                                                    {CK_DIM_ALIGNED_INTERMEDIATE},
                                                    {CK_DIM_VOCAB},
                                                    {.dim = CK_DIM_ALIGNED_INTERMEDIATE, .mult = 2},
                                                    {.dim = CK_DIM_HEAD_DIM, .div = 2}}};
  std::vector<Axis> shape;
  for (const char letter : letters) shape.push_back(axes.at(alphabet.find(letter)));
  return shape;
}

std::vector<Buffer> list_buffers() {
  Document listed;
  const auto add = [&](CKBufferScope scope, const BufferRow& row) {
    listed.buffers.push_back(
        {row.name, scope, row.role, CK_DT_FP32, shape_of(row.axes), row.optional, "", row.condition});
  };
  for (const BufferRow& row : global_buffers) add(CK_SCOPE_GLOBAL, row);
  for (const BufferRow& row : layer_buffers) add(CK_SCOPE_LAYER, row);
  for (const std::string& name : words_of(differentiated)) {
    listed.buffers.push_back(
        {"d_" + name, CK_SCOPE_LAYER, CK_ROLE_GRAD, CK_DT_FP32, listed.find(name)->shape});
  }
  listed.find(head_name)->alias_of = embedding_name;
  return std::move(listed.buffers);
}

Node node_of(const Step& step, int layer) {
  Node node{.layer = layer, .op = step.op, .kernel = step.kernel, .condition = step.condition};
  for (const std::string& word : words_of(step.bindings)) {
    const size_t equals = word.find('=');
    node.bindings.push_back(
        {word.substr(0, equals), equals == std::string::npos ? word : word.substr(equals + 1)});
  }
  return node;
}

}  // namespace

const std::vector<Buffer>& decoder_buffers() {
  static const std::vector<Buffer> buffers = list_buffers();
  return buffers;
}

std::vector<Node> decoder_nodes(Pass pass, int layers) {
  std::vector<Node> nodes;
  for (int layer = 0; layer < layers; ++layer) {
    for (const Step& step : pass == Pass::forward ? forward_steps : backward_steps) {
      nodes.push_back(node_of(step, layer));
    }
  }
  return nodes;
}

bool is_position_table(const Buffer& buffer) {
  return buffer.name.ends_with(position_table_name) || buffer.name.starts_with("rope_");
}

}  // namespace ck::dialect
