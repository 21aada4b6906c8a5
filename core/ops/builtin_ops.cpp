// The specs of the built-in ops. <ckernel/ops.h> says what each computes.
#include <algorithm>

#include <ckernel/ops.h>

#include "ops/gradient.hpp"
#include "ops/spec_parts.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

using namespace spec_parts;

constexpr ck_dtype_set floats = bit(DType::fp32) | bit(DType::bf16) | bit(DType::fp16);

ArgSpec matrix(const char* name, const char* axes) {
  return {name, Direction::in, axes, floats | CK_QUANTIZED_DTYPES};
}
ArgSpec cache(const char* name, size_t stores) {
  return {.name = name,
          .direction = Direction::state,
          .axes = "gcd",
          .dtypes = bit(DType::fp32) | bit(DType::fp16),
          .stores = stores};
}

double no_flops(const OpInstance& /*op*/) { return 0; }

OpSpec embedding() {
  return {.name = "embedding",
          .args = {matrix("table", "ve"), indices("ids", 'v'), out("out", "te")},
          .loops = "t",
          .flops = no_flops,
          .bytes =
              [](const OpInstance& op) {
                const auto table = static_cast<double>(op.operands[CK_EMBEDDING_TABLE]->bytes());
                return table * product(op, "t") / product(op, "v") + 4 * product(op, "te");
              },
          .gradient = gradients::embedding};
}

OpSpec last_rows() {
  return {.name = "last_rows",
          .args = {in("input", "te"), out("out", "re")},
          .loops = "r",
          .refine =
              [](OpInstance& op) {
                if (op.extents['r'] > op.extents['t']) fail("out has more rows than input");
              },
          .flops = no_flops,
          .bytes = [](const OpInstance& op) { return 8 * product(op, "re"); },
          .gradient = gradients::last_rows};
}

OpSpec binary(const char* name, gradients::Rule* gradient) {
  return {.name = name,
          .args = {in("a", "te"), in("b", "te"), out("out", "te")},
          .loops = "t",
          .gradient = gradient};
}

OpSpec activation() {
  return {.name = "activation",
          .args = {in("input", "te"), out("out", "te"), maybe(in("factor", "te"))},
          .attrs = {function("function")},
          .loops = "t",
          .gradient = gradients::activation};
}

OpSpec rmsnorm() {
  return {.name = "rmsnorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "g")},
          .attrs = {{"eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 4 * product(op, "te"); },
          .gradient = gradients::norm};
}

OpSpec layernorm() {
  return {.name = "layernorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "e"), in("beta", "e")},
          .attrs = {{"eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 8 * product(op, "te"); },
          .gradient = gradients::norm};
}

OpSpec linear() {
  return {.name = "linear",
          .args = {or_bf16(in("input", "tk")), matrix("weight", "nk"), out("out", "tn"),
                   maybe(in("bias", "n")), maybe(in("residual", "tn"))},
          .attrs = {function("activation", "none")},
          .loops = "tn",
          .flops = [](const OpInstance& op) { return 2 * product(op, "tnk"); },
          .gradient = gradients::linear};
}

OpSpec gated_linear() {
  return {.name = "gated_linear",
          .args = {or_bf16(in("input", "tk")), matrix("gate_weight", "nk"), matrix("up_weight", "nk"),
                   out("out", "tn"), maybe(in("gate_bias", "n")), maybe(in("up_bias", "n"))},
          .attrs = {function("activation")},
          .loops = "tn",
          .flops = [](const OpInstance& op) { return 4 * product(op, "tnk"); },
          .gradient = gradients::gated_linear};
}

OpSpec qkv_linear() {
  return {
      .name = "qkv_linear",
      .args = {or_bf16(in("input", "tk")), matrix("wq", "ak"), matrix("wk", "bk"), matrix("wv", "ck"),
               out("q", "ta"), out("k", "tb"), out("v", "tc"), maybe(in("bq", "a")), maybe(in("bk", "b")),
               maybe(in("bv", "c"))},
      .loops = "tn",
      .refine = [](OpInstance& op) { op.extents['n'] = op.extents['a'] + op.extents['b'] + op.extents['c']; },
      .flops =
          [](const OpInstance& op) {
            return 2 * (product(op, "tak") + product(op, "tbk") + product(op, "tck"));
          },
      .gradient = gradients::qkv_linear};
}

void refine_rope_table(OpInstance& op) {
  const auto& divisors = std::get<std::vector<double>>(op.attrs[CK_ROPE_TABLE_DIVISORS]);
  if (op.real(CK_ROPE_TABLE_THETA) <= 0) fail("theta must be positive");
  if (!divisors.empty() && std::ssize(divisors) != op.extents['i']) {
    fail("there are {} divisors for {} frequencies", divisors.size(), op.extents['i']);
  }
  if (std::ranges::any_of(divisors, [](double divisor) { return divisor <= 0; }))
    fail("divisors must be positive");
}

OpSpec rope_table() {
  return {.name = "rope_table",
          .args = {indices("positions", 0), out("cos", "ti"), out("sin", "ti")},
          .attrs = {{"theta"},
                    {"divisors", AttrType::list, std::vector<double>()},
                    {"magnitude", AttrType::real, 1.0}},
          .loops = "t",
          .refine = refine_rope_table,
          .flops = [](const OpInstance& op) { return 40 * product(op, "ti"); }};
}

OpSpec rope() {
  return {
      .name = "rope",
      .args = {in("input", "tw"), in("cos", "ti"), in("sin", "ti"), out("out", "tw")},
      .attrs = {{.name = "inverse", .type = AttrType::integer, .fallback = int64_t{0}, .sample = int64_t{1}}},
      .loops = "t",
      .refine =
          [](OpInstance& op) {
            const int64_t head = 2 * op.extents['i'];
            if (op.extents['w'] % head != 0)
              fail("{} columns are not whole heads of {}", op.extents['w'], head);
            if (op.integer(CK_ROPE_INVERSE) != 0 && op.integer(CK_ROPE_INVERSE) != 1)
              fail("inverse must be 0 or 1");
          },
      .flops = [](const OpInstance& op) { return 3 * product(op, "tw"); },
      .gradient = gradients::rope};
}

void refine_attention(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  if (head_dim != op.extents['d']) fail("head_dim is {}, but the caches have {}", head_dim, op.extents['d']);
  const int64_t kv_width = op.extents['g'] * head_dim;
  if (op.extents['u'] != kv_width)
    fail("k has {} columns, but the caches take {}", op.extents['u'], kv_width);
  refine_heads(op);
}

// The slots in use after the step are 'c', so the cost follows the extent that a profile puts there.
double visible_slots(const OpInstance& op) {
  const int64_t window = op.integer(CK_ATTENTION_WINDOW);
  const double causal = product(op, "c") - std::min(product(op, "t") - 1, product(op, "c")) / 2;
  return window == 0 ? causal : std::min(causal, static_cast<double>(window));
}

OpSpec attention() {
  return {.name = "attention",
          .args = {in("q", "tw"), in("k", "tu"), in("v", "tu"), indices("positions", 'c'), out("out", "tw"),
                   cache("k_cache", CK_ATTENTION_K), cache("v_cache", CK_ATTENTION_V)},
          .attrs = attention_attrs(),
          .loops = "th",
          .refine = refine_attention,
          .flops = [](const OpInstance& op) { return 4 * product(op, "tw") * visible_slots(op); },
          .bytes =
              [](const OpInstance& op) {
                const auto slot = byte_size(op.operands[CK_ATTENTION_K_CACHE]->dtype, op.extents.at('u'));
                return 8 * (product(op, "tw") + product(op, "tu")) +
                       2 * static_cast<double>(slot) * visible_slots(op);
              }};
}

}  // namespace

void spec_parts::refine_norm(OpInstance& op) {
  const int64_t run = op.extents.at(op.extents.contains('g') ? 'g' : 'e');
  if (op.extents['e'] % run != 0) fail("gamma's {} elements do not divide {} columns", run, op.extents['e']);
  if (op.real(CK_NORM_EPS) < 0) fail("eps is negative");
}

void spec_parts::refine_heads(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  const int64_t kv_width = op.extents['u'];
  if (head_dim <= 0 || kv_width % head_dim != 0)
    fail("k's {} columns are not whole heads of {}", kv_width, head_dim);
  if (op.extents['w'] % kv_width != 0)
    fail("q's {} columns are not a multiple of k's {}", op.extents['w'], kv_width);
  if (op.integer(CK_ATTENTION_WINDOW) < 0) fail("window is negative");
  op.extents['h'] = op.extents['w'] / head_dim;
}

std::vector<OpSpec> builtin_ops() {
  return {embedding(),
          last_rows(),
          binary("add", gradients::add),
          binary("mul", gradients::mul),
          activation(),
          rmsnorm(),
          layernorm(),
          linear(),
          gated_linear(),
          qkv_linear(),
          rope_table(),
          rope(),
          attention()};
}

}  // namespace ck
