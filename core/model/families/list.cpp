#include <array>

#include "model/family.hpp"

// NAME.cpp defines ck::families::NAME::describe().
// clang-format off
#define CK_FAMILIES(X) \
  X(bert)              \
  X(gemma3)            \
  X(gemma4)            \
  X(gemma4_unified)    \
  X(gpt2)              \
  X(gpt_oss)           \
  X(granite)           \
  X(granitemoe)        \
  X(granitemoehybrid)  \
  X(lfm2)              \
  X(lfm2_moe)          \
  X(lfm3)              \
  X(llama)             \
  X(mistral)           \
  X(ministral3)        \
  X(mixtral)           \
  X(modernbert)        \
  X(nomic_bert)        \
  X(phi3)              \
  X(qwen2)             \
  X(qwen3)             \
  X(qwen3_5)           \
  X(qwen3_5_moe)       \
  X(qwen3_moe)         \
  X(qwen3_vl)          \
  X(qwen4)             \
  X(qwen4_moe)         \
  X(smollm3)           \
  X(xlm_roberta)

#define CK_DECLARE_FAMILY(name) namespace families::name { Family describe(); }
#define CK_DESCRIBE_FAMILY(name) families::name::describe(),
// clang-format on

namespace ck {

CK_FAMILIES(CK_DECLARE_FAMILY)

Families all_families() {
  static const std::array all{CK_FAMILIES(CK_DESCRIBE_FAMILY)};
  return all;
}

}  // namespace ck
