// The specs of the built-in ops. <ckernel/ops.h> says what each computes.
#include <algorithm>

#include <ckernel/ops.h>

#include "ops/instance.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr ck_dtype_set floats = bit(DType::fp32) | bit(DType::bf16) | bit(DType::fp16);

ArgSpec in(const char* name, const char* axes) { return {name, Direction::in, axes}; }
ArgSpec out(const char* name, const char* axes) { return {name, Direction::out, axes}; }
ArgSpec matrix(const char* name, const char* axes) {
  return {name, Direction::in, axes, floats | CK_QUANTIZED_DTYPES};
}
ArgSpec cache(const char* name) {
  return {name, Direction::state, "gcd", bit(DType::fp32) | bit(DType::fp16)};
}
ArgSpec indices(const char* name, char into) {
  return {name, Direction::in, "t", bit(DType::int32), false, into};
}
ArgSpec or_bf16(ArgSpec arg) {
  arg.dtypes |= bit(DType::bf16);
  return arg;
}
ArgSpec maybe(ArgSpec arg) {
  arg.optional = true;
  return arg;
}

AttrSpec function(const char* name, std::optional<Value> fallback = std::nullopt) {
  return {name, AttrType::choice, std::move(fallback), {"none", "silu", "gelu", "gelu_tanh", "relu"}};
}

double product(const OpInstance& op, std::string_view axes) {
  double result = 1;
  for (const char axis : axes) result *= static_cast<double>(op.extents.at(axis));
  return result;
}

double no_flops(const OpInstance& /*op*/) { return 0; }

OpSpec embedding() {
  return {.name = "embedding",
          .args = {matrix("table", "ve"), indices("ids", 'v'), out("out", "te")},
          .loops = "t",
          .flops = no_flops,
          .bytes = [](const OpInstance& op) {
            const auto table = static_cast<double>(op.operands[CK_EMBEDDING_TABLE]->bytes());
            return table * product(op, "t") / product(op, "v") + 4 * product(op, "te");
          }};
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
          .bytes = [](const OpInstance& op) { return 8 * product(op, "re"); }};
}

OpSpec binary(const char* name) {
  return {.name = name, .args = {in("a", "te"), in("b", "te"), out("out", "te")}, .loops = "t"};
}

OpSpec activation() {
  return {.name = "activation",
          .args = {in("input", "te"), out("out", "te")},
          .attrs = {function("function")},
          .loops = "t"};
}

void refine_norm(OpInstance& op) {
  const int64_t run = op.operands[CK_NORM_GAMMA]->shape[0];
  if (op.extents['e'] % run != 0) fail("gamma's {} elements do not divide {} columns", run, op.extents['e']);
  if (op.real(CK_NORM_EPS) < 0) fail("eps is negative");
}

OpSpec rmsnorm() {
  return {.name = "rmsnorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "g")},
          .attrs = {{"eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 4 * product(op, "te"); }};
}

OpSpec layernorm() {
  return {.name = "layernorm",
          .args = {or_bf16(in("input", "te")), or_bf16(out("out", "te")), in("gamma", "e"), in("beta", "e")},
          .attrs = {{"eps"}},
          .loops = "t",
          .refine = refine_norm,
          .flops = [](const OpInstance& op) { return 8 * product(op, "te"); }};
}

OpSpec linear() {
  return {.name = "linear",
          .args = {or_bf16(in("input", "tk")), matrix("weight", "nk"), out("out", "tn"),
                   maybe(in("bias", "n")), maybe(in("residual", "tn"))},
          .attrs = {function("activation", "none")},
          .loops = "tn",
          .flops = [](const OpInstance& op) { return 2 * product(op, "tnk"); }};
}

OpSpec gated_linear() {
  return {.name = "gated_linear",
          .args = {or_bf16(in("input", "tk")), matrix("gate_weight", "nk"), matrix("up_weight", "nk"),
                   out("out", "tn"), maybe(in("gate_bias", "n")), maybe(in("up_bias", "n"))},
          .attrs = {function("activation")},
          .loops = "tn",
          .flops = [](const OpInstance& op) { return 4 * product(op, "tnk"); }};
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
          }};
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
  return {.name = "rope",
          .args = {in("input", "tw"), in("cos", "ti"), in("sin", "ti"), out("out", "tw")},
          .loops = "t",
          .refine =
              [](OpInstance& op) {
                const int64_t head = 2 * op.extents['i'];
                if (op.extents['w'] % head != 0)
                  fail("{} columns are not whole heads of {}", op.extents['w'], head);
              },
          .flops = [](const OpInstance& op) { return 3 * product(op, "tw"); }};
}

void refine_attention(OpInstance& op) {
  const int64_t head_dim = op.integer(CK_ATTENTION_HEAD_DIM);
  if (head_dim != op.extents['d']) fail("head_dim is {}, but the caches have {}", head_dim, op.extents['d']);
  const int64_t kv_width = op.extents['g'] * head_dim;
  if (op.extents['u'] != kv_width)
    fail("k has {} columns, but the caches take {}", op.extents['u'], kv_width);
  if (op.extents['w'] % kv_width != 0)
    fail("q's {} columns are not a multiple of k's {}", op.extents['w'], kv_width);
  if (op.operands[CK_ATTENTION_K_CACHE]->buffer == op.operands[CK_ATTENTION_V_CACHE]->buffer) {
    fail("k_cache and v_cache are the same buffer");
  }
  if (op.integer(CK_ATTENTION_WINDOW) < 0) fail("window is negative");
  op.extents['h'] = op.extents['w'] / head_dim;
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
                   cache("k_cache"), cache("v_cache")},
          .attrs = {{"head_dim", AttrType::integer},
                    {"scale", AttrType::real, 0.0},
                    {"window", AttrType::integer, int64_t{0}}},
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

std::vector<OpSpec> builtin_ops() {
  return {embedding(), last_rows(),    binary("add"), binary("mul"), activation(), rmsnorm(),  layernorm(),
          linear(),    gated_linear(), qkv_linear(),  rope_table(),  rope(),       attention()};
}

}  // namespace ck
