// A graph in C-Kernel-Engine's dialect of IR v2: what one of its files or C structs holds.
#pragma once

#include <ckernel_ir_v2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace ck::dialect {

inline constexpr int version = 2;

struct Axis {
  CKDimKind dim = CK_DIM_TOKENS;
  int mult = 1;
  int div = 1;
  bool operator==(const Axis&) const = default;
};

/// Here and in a node, an empty string stands for null.
struct Buffer {
  std::string name;
  CKBufferScope scope = CK_SCOPE_GLOBAL;
  CKBufferRole role = CK_ROLE_ACTIVATION;
  CKDataType dtype = CK_DT_FP32;
  std::vector<Axis> shape;
  bool optional = false;
  std::string alias_of;
  std::string condition;
};

struct Binding {
  std::string arg;
  std::string buffer;
  bool operator==(const Binding&) const = default;
};

struct Node {
  int layer = 0;
  std::string op;
  std::string kernel;
  CKDataType kernel_dtype = CK_DT_FP32;
  int flags = CK_IR_V2_NODE_NONE;
  std::string condition;
  std::vector<Binding> bindings;
};

struct Document {
  CKModelConfig config{};
  bool has_pos_emb = true;
  std::optional<bool> tie_word_embeddings;
  std::optional<bool> fused_qkv;
  std::optional<bool> gated_mlp;
  /// A buffer of layer scope is listed once, for all layers.
  std::vector<Buffer> buffers;
  std::vector<Node> nodes;

  const Buffer* find(std::string_view name) const;
  Buffer* find(std::string_view name);
};

/// A whole number of the config, with its key in a file and its range.
struct SizeField {
  const char* key;
  int CKModelConfig::* member;
  int min;
  int max;
};

inline constexpr std::array<SizeField, 7> size_fields{{
    {"num_layers", &CKModelConfig::num_layers, 1, 4096},
    {"hidden_size", &CKModelConfig::hidden_size, 1, 1 << 24},
    {"intermediate_size", &CKModelConfig::intermediate_size, 1, 1 << 24},
    {"num_attention_heads", &CKModelConfig::num_heads, 1, 1 << 24},
    {"num_kv_heads", &CKModelConfig::num_kv_heads, 1, 1 << 24},
    {"vocab_size", &CKModelConfig::vocab_size, 0, 1 << 24},
    {"context_window", &CKModelConfig::context_window, 0, INT32_MAX},
}};

/// How files spell the values of a C enum, which count from 0.
template <class Enum, size_t Count>
struct Spellings {
  const char* kind;
  std::array<std::string_view, Count> words;

  std::string_view operator[](Enum value) const { return words.at(value); }
  std::optional<Enum> parse(std::string_view word) const {
    const auto found = std::ranges::find(words, word);
    return found == words.end() ? std::nullopt : std::optional(static_cast<Enum>(found - words.begin()));
  }
  Enum checked(int64_t number) const {
    if (number < 0 || number >= std::ssize(words)) fail("there is no {} with the number {}", kind, number);
    return static_cast<Enum>(number);
  }
  /// C lets an enum hold any int, and C++ does not.
  Enum of_c(const Enum& value) const { return checked(std::bit_cast<int>(value)); }
};

inline constexpr Spellings<CKBufferScope, 2> scopes{"scope", {"layer", "global"}};
inline constexpr Spellings<CKBufferRole, 6> roles{
    "role", {"input", "output", "activation", "weight", "scratch", "grad"}};
inline constexpr Spellings<CKDataType, CK_DT_COUNT> dtypes{
    "dtype",
    {"fp32", "bf16", "fp16", "int8", "int4", "q4_0", "q4_1", "q4_k", "q6_k", "q8_0", "q8_k", "q5_0", "q5_1",
     "q5_k"}};
inline constexpr Spellings<CKDimKind, CK_DIM_END> dims{
    "dimension",
    {"tokens", "embed", "aligned_embed", "head_dim", "aligned_head", "num_heads", "num_kv_heads",
     "aligned_ctx", "intermediate", "aligned_intermediate", "vocab"}};
inline constexpr Spellings<CKMemArenaKind, CK_MEM_ARENA_COUNT> arenas{"arena",
                                                                      {"weights", "activations", "grads"}};

int64_t extent_of(const Axis& axis, const CKModelConfig& config, int64_t tokens);
/// With the whole context for its tokens. It may be more than an integer holds.
double bytes_of(const Buffer& buffer, const CKModelConfig& config);
/// Whether the node stays when the graph is lowered to `mode`. A condition that is not known holds.
bool is_kept(const Node& node, const CKModelConfig& config, std::string_view mode);

void check_config(const CKModelConfig& config);
/// Fails on a bad config, name, alias or layer. Gives each alias the dtype of its target.
void settle(Document& document);
/// Fails unless the rows of each quantised buffer are whole blocks.
void check_blocks(const Document& document);

}  // namespace ck::dialect
