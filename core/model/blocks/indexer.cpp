#include "model/blocks/indexer.hpp"

#include "model/blocks/builder.hpp"
#include "support/error.hpp"

namespace ck {

void Indexer::check(int64_t turned) const {
  if (budget % block != 0) fail("the indexer's budget of {} is not whole blocks of {}", budget, block);
  if (turned > head_dim) fail("{} columns of a head turn, but the indexer's heads have {}", turned, head_dim);
  if (heads * head_dim > max_width)
    fail("the indexer's heads have {} columns in all; the limit is {}", heads * head_dim, max_width);
}

std::pair<Activation, Activation> Indexer::project(GraphBuilder& builder, const Activation& input) const {
  const std::string width = builder.dimension("index_head_dim", head_dim, "indexer_head_dim");
  const auto [queries, keys] = builder.linear_pair(
      "index_qk", input, {"index_q", builder.dimension("index_width", heads * head_dim)}, {"index_k", width});
  return {add_norm(builder, "index_q_norm", queries, width), keys};
}

void Indexer::bind(GraphBuilder& builder, const Activation& queries, const Activation& keys, const Rope& rope,
                   int64_t turned, std::vector<Binding>& inputs, ByName<Value>& attrs) const {
  if (!rope.long_divisors.empty()) fail("an indexer cannot have LongRoPE");
  const Norm& norm = builder.decoder().norm;
  const Slice gain{.transform = norm.plus_one ? Transform::plus_one : Transform::none};
  const std::vector<Axis> shape{{builder.dimension("one", 1)}, {names::context}, {keys.width}};
  inputs.insert(
      inputs.end(),
      {{"index_q", queries.buffer},
       {"index_k", keys.buffer},
       {"index_gamma", builder.weight("index_k_norm", ".weight", {{keys.width}}, gain)},
       {"index_cache", builder.buffer({.name = "index_cache", .role = Role::state, .shape = shape})}});
  attrs.insert({{"block", builder.setting("indexer_compress_ratio", block)},
                {"blocks", builder.setting("indexer_blocks", budget / block)},
                {"eps", builder.setting("rms_norm_eps", norm.eps)},
                {"angles", turned / 2},
                {"theta", builder.setting("rope_theta", rope.theta)}});
  if (!rope.divisors.empty()) attrs["divisors"] = rope.divisors;
  if (rope.magnitude != 1) attrs["magnitude"] = rope.magnitude;
}

}  // namespace ck
