#include <algorithm>
#include <bit>
#include <limits>

#include "einsum/expression.hpp"
#include "ir/structure.hpp"

namespace ck::einsum {
namespace {

constexpr size_t max_searched_operands = 12;
/// Writing an element and reading it again, in multiplications.
constexpr double element_cost = 16;
constexpr double cost_of_too_many_axes = 1e100;

/// A bit for each id.
using IdSet = uint64_t;

IdSet set_of(const Ids& ids) {
  IdSet set = 0;
  for (const int64_t id : ids) set |= IdSet{1} << id;
  return set;
}

class Orderer {
 public:
  Orderer(Expression& expression, const Ids& output) : expression_(expression), output_(set_of(output)) {
    for (size_t input = 0; input < expression.inputs.size(); ++input) open_.push_back(input);
  }

  void add_steps() {
    // What only one operand has is summed before any product.
    for (size_t& tensor : open_) {
      const IdSet kept = ids(tensor) & wanted_outside({tensor});
      if (elements(kept) < elements(ids(tensor)) || open_.size() == 1) tensor = add_step({tensor}, kept);
    }
    while (open_.size() > max_searched_operands) contract_greedily();
    search();
  }

 private:
  /// The best way to contract a subset of the open tensors.
  struct Way {
    IdSet result = 0;
    double cost = 0;
    size_t left = 0;
  };

  IdSet ids(size_t tensor) const { return set_of(expression_.ids_of(tensor)); }

  double elements(IdSet set) const {
    double count = 1;
    for (; set != 0; set &= set - 1) count *= static_cast<double>(expression_.sizes[std::countr_zero(set)]);
    return count;
  }

  double cost(IdSet operands, IdSet result) const {
    if (static_cast<size_t>(std::popcount(result)) > max_rank) return cost_of_too_many_axes;
    return elements(operands) + element_cost * elements(result);
  }

  IdSet wanted_outside(std::initializer_list<size_t> tensors) const {
    IdSet wanted = output_;
    for (const size_t other : open_) wanted |= std::ranges::count(tensors, other) == 0 ? ids(other) : 0;
    return wanted;
  }

  // The result keeps the order that its axes have in the operands, with those of a batch first.
  size_t add_step(std::vector<size_t> operands, IdSet kept) {
    Ids result;
    for (const size_t operand : operands) {
      for (const int64_t id : expression_.ids_of(operand)) {
        if ((kept >> id & 1) != 0 && std::ranges::count(result, id) == 0) result.push_back(id);
      }
    }
    const IdSet batch = ids(operands.front()) & ids(operands.back());
    std::ranges::stable_partition(result, [batch](int64_t id) { return (batch >> id & 1) != 0; });
    expression_.steps.push_back({std::move(operands), std::move(result)});
    return expression_.inputs.size() + expression_.steps.size() - 1;
  }

  // Takes the pair that frees the most memory, and of equals the cheapest.
  void contract_greedily() {
    std::vector<IdSet> sets;
    IdSet in_one = 0;
    IdSet in_two = 0;
    IdSet in_three = 0;
    for (const size_t tensor : open_) {
      sets.push_back(ids(tensor));
      in_three |= in_two & sets.back();
      in_two |= in_one & sets.back();
      in_one |= sets.back();
    }
    std::pair<double, double> lowest{std::numeric_limits<double>::infinity(), 0};
    std::pair<size_t, size_t> best{0, 1};
    for (size_t a = 0; a < sets.size(); ++a) {
      for (size_t b = a + 1; b < sets.size(); ++b) {
        const IdSet both = sets[a] | sets[b];
        const IdSet result = both & (output_ | in_three | (in_two & (sets[a] ^ sets[b])));
        const std::pair price{elements(result) - elements(sets[a]) - elements(sets[b]), cost(both, result)};
        if (price >= lowest || price.second == cost_of_too_many_axes) continue;
        lowest = price;
        best = {a, b};
      }
    }
    const size_t left = open_[best.first];
    const size_t right = open_[best.second];
    open_[best.first] = add_step({left, right}, wanted_outside({left, right}));
    std::erase(open_, right);
  }

  void search() {
    const size_t all = (size_t{1} << open_.size()) - 1;
    std::vector<IdSet> held(all + 1);
    for (size_t subset = 1; subset <= all; ++subset)
      held[subset] = held[subset & (subset - 1)] | ids(open_[std::countr_zero(subset)]);
    std::vector<Way> ways(all + 1);
    for (size_t subset = 1; subset <= all; ++subset) {
      Way& way = ways[subset];
      way.result = held[subset] & (output_ | held[all ^ subset]);
      for (size_t right = (subset - 1) & subset; right > (subset ^ right); right = (right - 1) & subset) {
        const size_t left = subset ^ right;
        const double total =
            ways[left].cost + ways[right].cost + cost(ways[left].result | ways[right].result, way.result);
        if (way.left == 0 || total < way.cost) way = {way.result, total, left};
      }
    }
    follow(ways, all);
  }

  size_t follow(const std::vector<Way>& ways, size_t subset) {
    if (std::has_single_bit(subset)) return open_[std::countr_zero(subset)];
    const Way& way = ways[subset];
    return add_step({follow(ways, way.left), follow(ways, subset ^ way.left)}, way.result);
  }

  Expression& expression_;
  IdSet output_;
  /// The tensors that no step has used yet.
  std::vector<size_t> open_;
};

}  // namespace

void order_contractions(Expression& expression, const Ids& output) {
  Orderer(expression, output).add_steps();
  expression.steps.back().result = output;
}

}  // namespace ck::einsum
