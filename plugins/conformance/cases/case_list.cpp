#include "conformance/cases/case_list.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "conformance/cases/plan_asker.hpp"
#include "conformance/cases/random.hpp"
#include "conformance/harness/isolation.hpp"
#include "support/arithmetic.hpp"

namespace ck::conformance {
namespace {

constexpr std::array<std::string_view, 3> suite_names{"small", "standard", "large"};
constexpr std::array all_data{Data::plain, Data::large, Data::tiny, Data::offset, Data::nan};

// In operations plus bytes. Dearer cases are left out.
constexpr double standard_max_cost = 12e6;
constexpr double small_max_cost = 300e3;
// These are for each way of assigning dtypes.
constexpr size_t small_count = 12;
// The quantised dtypes share most of their code, and their rows are long.
constexpr size_t quantized_count = 64;
// The dtypes after q6_k differ from the earlier ones in little but how they are unpacked.
constexpr size_t later_quantized_count = 20;
constexpr size_t small_quantized_count = 3;
// An op with several matrices, or with state, unpacks them as the plainer ops do.
constexpr size_t share_in_compound_ops = 3;
// Kernels for training all widen them in one way. OpUse says which kernels those are.
constexpr size_t training_quantized_count = 6;
constexpr int mixed_count = 40;

constexpr int64_t many_rows = 37;
// For a kernel that repays its set-up only on a longer prompt.
constexpr int64_t more_rows = 69;

using DTypes = std::vector<std::optional<DType>>;

/// A case from which others differ in one thing.
struct Anchor {
  Case chosen;
  /// Otherwise only its tiles and blocks are tried, and a sample of the other sizes.
  bool thorough;
};

// Rounds the rows of quantised weights up to whole blocks, and by a few more, so that sizes still vary.
Case in_whole_blocks(Case chosen) {
  for (size_t i = 0; i < chosen.dtypes.size(); ++i) {
    if (!chosen.dtypes[i] || !is_quantized(*chosen.dtypes[i])) continue;
    const int64_t block = block_elements(*chosen.dtypes[i]);
    int64_t& size = chosen.sizes.at(chosen.spec->args[i].axes.back());
    if (size % block != 0) size = round_up(size, block) + size % 3 * block;
  }
  return chosen;
}

class Lister {
 public:
  Lister(const ck_kernel& kernel, std::span<const ck_kernel> siblings, const OpSpec& spec,
         const ck_host& host, uint64_t seed)
      : kernel_(kernel),
        siblings_(siblings),
        spec_(spec),
        host_(host),
        op_(cases_of(spec)),
        random_(seed, spec.name) {}

  std::vector<Case> list(Suite suite) {
    max_cost_ = suite == Suite::small ? small_max_cost : standard_max_cost;
    for (const DTypes& dtypes : dtype_choices()) {
      add_sample(suite, dtypes, Offered::row_major);
      if (!shares_layouts(kernel_)) continue;
      for (const Offered offered : packed_offers) add_sample(suite, dtypes, offered);
    }
    return std::move(cases_);
  }

 private:
  void add_sample(Suite suite, const DTypes& dtypes, Offered offered) {
    offered_ = offered;
    const size_t first = cases_.size();
    asker_.rehearse([&] { add_suite(suite, dtypes); });
    const std::optional<size_t> count = add_suite(suite, dtypes);
    if (count && cases_.size() > first + *count) {
      std::shuffle(cases_.begin() + static_cast<ptrdiff_t>(first), cases_.end(), random_.engine());
      cases_.resize(first + *count);
    }
  }

  /// Returns the size of the sample that is to be kept, unless that is all.
  std::optional<size_t> add_suite(Suite suite, const DTypes& dtypes) {
    // A kernel that takes only weights that may change is swept with those.
    constant_weights_ = takes(kernel_, dtypes, true) || !takes(kernel_, dtypes, false);
    if (suite == Suite::large) {
      add_large(dtypes);
    } else {
      add_standard(dtypes);
      if (suite == Suite::standard) add_corners(dtypes);
    }
    if (std::ranges::none_of(dtypes, [](auto dtype) { return dtype && is_quantized(*dtype); }))
      return suite == Suite::small ? std::optional(small_count) : std::nullopt;
    const bool later = std::ranges::any_of(dtypes, [](auto dtype) { return dtype > DType::q6_k; });
    size_t count = suite == Suite::small ? small_quantized_count
                   : later               ? later_quantized_count
                                         : quantized_count;
    if (later && is_compound()) count /= share_in_compound_ops;
    if (serves_training(dtypes))
      count = std::min(count, suite == Suite::small ? 1 : training_quantized_count);
    return count;
  }

  bool serves_training(const DTypes& dtypes) {
    if (op_.use == OpUse::training || !constant_weights_) return true;
    if (op_.use == OpUse::inference || !takes(kernel_, dtypes, false)) return false;
    return std::ranges::any_of(siblings_, [&](const ck_kernel& other) {
      if (other.op != spec_.name) return false;
      const DTypes own = with_same_weights(other, dtypes);
      return takes(other, own, true) && !takes(other, own, false);
    });
  }

  /// The quantised dtypes stay, and the others become what `kernel` takes.
  DTypes with_same_weights(const ck_kernel& kernel, DTypes dtypes) const {
    for (size_t i = 0; i < dtypes.size(); ++i) {
      if (!dtypes[i] || is_quantized(*dtypes[i])) continue;
      const ck_dtype_set own = taken_by(kernel, i);
      dtypes[i] = own == 0 ? std::nullopt : std::optional(dtypes_in(own).front());
    }
    return dtypes;
  }

  ck_dtype_set taken_by(const ck_kernel& kernel, size_t arg) const {
    return arg < kernel.arg_count ? kernel.dtypes[arg] & spec_.args[arg].dtypes : 0;
  }
  ck_dtype_set taken(size_t arg) const { return taken_by(kernel_, arg); }

  bool is_compound() const {
    const auto is_matrix = [](const ArgSpec& arg) { return (arg.dtypes & bit(DType::q4_0)) != 0; };
    return spec_.state != StateKind::none || std::ranges::count_if(spec_.args, is_matrix) > 1;
  }

  // Every combination of one dtype for weights and state, one for other inputs, and one for outputs.
  std::set<DTypes> dtype_choices() const {
    ck_dtype_set any = 0;
    ck_dtype_set passing = 0;
    for (size_t i = 0; i < spec_.args.size(); ++i) {
      any |= taken(i);
      if (!is_resident(spec_.args[i])) passing |= taken(i);
    }
    // A dtype that no input or output takes leaves each with its first, so one such stands for all.
    if (any != passing) passing |= bit(dtypes_in(any & ~passing).front());
    std::set<DTypes> choices;
    for (const DType resident : dtypes_in(any)) {
      for (const DType input : dtypes_in(passing)) {
        for (const DType output : dtypes_in(passing)) choices.insert(nearest_dtypes(resident, input, output));
      }
    }
    return choices;
  }

  bool is_resident(const ArgSpec& arg) const {
    return arg.direction == Direction::state || is_weight(spec_, arg);
  }

  DTypes nearest_dtypes(DType resident, DType input, DType output) const {
    DTypes dtypes(spec_.args.size());
    for (size_t i = 0; i < dtypes.size(); ++i) {
      const ArgSpec& arg = spec_.args[i];
      DType wanted = arg.direction == Direction::out ? output : input;
      if (is_resident(arg)) wanted = resident;
      if (taken(i) != 0) dtypes[i] = (taken(i) & bit(wanted)) != 0 ? wanted : dtypes_in(taken(i)).front();
    }
    return dtypes;
  }

  Case usual(const DTypes& dtypes) const {
    Case chosen{.spec = &spec_, .dtypes = dtypes, .constant_weights = constant_weights_, .offered = offered_};
    for (const FreeSize& size : op_.sizes) chosen.sizes[size.letter] = size.usual;
    for (const auto& [name, values] : op_.attrs) chosen.attrs[name] = values.front();
    return chosen;
  }

  Case without_optionals(Case chosen) const {
    for (size_t i = 0; i < chosen.dtypes.size(); ++i) {
      if (spec_.args[i].optional) chosen.dtypes[i].reset();
    }
    return chosen;
  }

  // Sizes are swept one at a time, and all else changes meanwhile.
  Case with_random_options(Case chosen) {
    for (const auto& [name, values] : op_.attrs) {
      if (random_.one_in(2)) chosen.attrs[name] = random_.pick(values);
    }
    for (size_t i = 0; i < chosen.dtypes.size(); ++i) {
      if (spec_.args[i].optional && random_.one_in(2)) chosen.dtypes[i].reset();
    }
    if (random_.one_in(4)) chosen.data = random_.pick(all_data);
    if (chosen.data == Data::nan && !op_.rules.takes_nan) chosen.data = Data::plain;
    return chosen;
  }

  // Empty if the op does not allow the case.
  std::optional<double> cost(const Case& chosen) const {
    try {
      double total = 0;
      for (const CaseNode& node : chosen.nodes(op_)) total += node.op.flops() + node.op.bytes();
      return total;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void add(const Case& wanted, bool at_any_cost = false) {
    if (asker_.is_rehearsing() || (wanted.data == Data::nan && !op_.rules.takes_nan)) return;
    const Case chosen = in_whole_blocks(wanted);
    const std::optional<double> price = cost(chosen);
    if (price && (at_any_cost || *price <= max_cost_) && names_.insert(chosen.name()).second)
      cases_.push_back(chosen);
  }

  std::optional<KernelPlan> ask(const ck_kernel& kernel, const Case& wanted) {
    const Case chosen = in_whole_blocks(wanted);
    if (!cost(chosen)) return std::nullopt;
    const OpInstance op = subject_of(chosen.nodes(op_)).op;
    return asker_.ask(kernel, op, chosen.host(host_), layouts_for(op, chosen.offered));
  }

  std::vector<int64_t> sizes_to_try(const FreeSize& size, const KernelPlan& plan, bool thorough) {
    constexpr int64_t largest_block = 1 << 16;
    std::vector<int64_t> values = size.others;
    if (!thorough) std::erase_if(values, [&](int64_t /*value*/) { return !random_.one_in(4); });
    if (const size_t loop = spec_.loops.find(size.letter); loop != std::string::npos) {
      const int64_t tile = std::min(plan.tiles[loop], largest_block);
      const int64_t block = plan.max_blocks[loop];
      if (tile > 1) values.insert(values.end(), {tile - 1, tile, tile + 1, 2 * tile, 3 * tile - 1});
      if (block > 1 && block < largest_block)
        values.insert(values.end(), {block - 1, block, block + 1, 2 * block + 1});
    }
    return values;
  }

  // A kernel may want round sizes, so one that declines the anchor is offered others with the same rows.
  std::optional<KernelPlan> settle(Case& anchor) {
    constexpr int attempts = 40;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      if (std::optional<KernelPlan> plan = ask(kernel_, anchor)) return plan;
      for (const FreeSize& size : std::span(op_.sizes).subspan(1)) {
        anchor.sizes[size.letter] = random_.one_in(3) ? size.usual : random_.pick(size.others);
      }
    }
    return std::nullopt;
  }

  void add_options(const Case& anchor) {
    const auto add_changed = [&](Case chosen, const auto& change) {
      change(chosen);
      add(chosen);
    };
    for (const auto& attr : op_.attrs) {
      for (const Value& value : attr.second) {
        Case chosen = anchor;
        chosen.attrs[attr.first] = value;
        add(chosen);
        // Each function saturates in its own way, and each eps shows beside small values.
        if (!op_.rules.stressed) continue;
        for (const Data data : {Data::large, Data::tiny})
          add_changed(chosen, [&](Case& c) { c.data = data; });
      }
    }
    for (size_t i = 0; i < anchor.dtypes.size(); ++i) {
      add_changed(without_optionals(anchor), [&](Case& c) { c.dtypes[i] = anchor.dtypes[i]; });
      for (const DType dtype : dtypes_in(taken(i)))
        add_changed(anchor, [&](Case& c) { c.dtypes[i] = dtype; });
    }
    for (const Data data : all_data) add_changed(anchor, [&](Case& c) { c.data = data; });
    add_changed(anchor, [](Case& c) { c.constant_weights = !c.constant_weights; });
  }

  // Kernels take other paths, with other tiles, for one row, for a few, and for a sum too long for the cache.
  std::vector<Anchor> anchors(const ck_kernel& kernel, const DTypes& dtypes) {
    const auto with_rows = [&](int64_t rows) {
      Case chosen = usual(dtypes);
      chosen.sizes[op_.sizes.front().letter] = rows;
      return chosen;
    };
    const auto takes_rows = [&](int64_t rows) { return ask(kernel, with_rows(rows)).has_value(); };
    const Case many = with_rows(!takes_rows(many_rows) && takes_rows(more_rows) ? more_rows : many_rows);
    Case deep = many;
    deep.sizes[op_.sizes.back().letter] = 8 * op_.sizes.back().usual + 1;
    deep.small_caches = true;
    return {{with_rows(1), true}, {many, true}, {usual(dtypes), false}, {deep, false}};
  }

  bool takes(const ck_kernel& kernel, const DTypes& dtypes, bool constant_weights) {
    return std::ranges::any_of(anchors(kernel, dtypes), [&](Anchor anchor) {
      anchor.chosen.constant_weights = constant_weights;
      return ask(kernel, anchor.chosen).has_value();
    });
  }

  void add_standard(const DTypes& dtypes) {
    std::map<char, std::vector<int64_t>> tried;
    for (const FreeSize& size : op_.sizes) tried[size.letter] = size.others;
    for (auto [anchor, thorough] : anchors(kernel_, dtypes)) {
      add(anchor);
      const std::optional<KernelPlan> plan = settle(anchor);
      if (!plan) continue;
      if (thorough) add_options(anchor);
      for (const FreeSize& size : op_.sizes) {
        for (const int64_t value : sizes_to_try(size, *plan, thorough)) {
          Case chosen = with_random_options(anchor);
          chosen.sizes[size.letter] = value;
          tried[size.letter].push_back(value);
          if (swept_.emplace(dtypes, chosen.sizes, chosen.small_caches, offered_).second) add(chosen);
        }
      }
    }
    for (int i = 0; i < mixed_count; ++i) {
      Case chosen = with_random_options(usual(dtypes));
      for (auto& [letter, size] : chosen.sizes) size = random_.one_in(4) ? size : random_.pick(tried[letter]);
      chosen.small_caches = random_.one_in(2);
      add(chosen);
    }
  }

  void add_corners(const DTypes& dtypes) {
    for (const Corner& corner : op_.corners) {
      Case varied = with_random_options(usual(dtypes));
      varied.small_caches = true;
      for (Case chosen : {usual(dtypes), varied}) {
        for (const auto& [letter, size] : corner.sizes) chosen.sizes.at(letter) = size;
        for (const auto& [name, value] : corner.attrs) chosen.attrs.at(name) = value;
        // A loss's corners are cheap only while they are thinner than a quantised block.
        add(chosen, !spec_.training.is_loss || in_whole_blocks(chosen).sizes == chosen.sizes);
      }
    }
  }

  void add_large(const DTypes& dtypes) {
    Case chosen = without_optionals(usual(dtypes));
    for (const size_t arg : op_.large_optionals) chosen.dtypes[arg] = dtypes[arg];
    for (const FreeSize& size : op_.sizes) chosen.sizes[size.letter] = size.large;
    chosen = in_whole_blocks(chosen);
    for (const int64_t rows : {int64_t{1}, op_.sizes.front().large}) {
      chosen.sizes[op_.sizes.front().letter] = rows;
      add(chosen, true);
    }
  }

  const ck_kernel& kernel_;
  std::span<const ck_kernel> siblings_;
  const OpSpec& spec_;
  ck_host host_;
  OpCases op_;
  Random random_;
  PlanAsker asker_;
  double max_cost_ = 0;
  bool constant_weights_ = true;
  Offered offered_ = Offered::row_major;
  std::vector<Case> cases_;
  std::set<std::string> names_;
  std::set<std::tuple<DTypes, Sizes, bool, Offered>> swept_;
};

}  // namespace

std::string_view name_of(Suite suite) { return suite_names.at(static_cast<size_t>(suite)); }

Suite parse_suite(std::string_view name) {
  const auto* found = std::ranges::find(suite_names, name);
  if (found == suite_names.end()) fail("expected small, standard or large, found \"{}\"", name);
  return static_cast<Suite>(found - suite_names.begin());
}

std::vector<Case> list_cases(const ck_kernel& kernel, const OpSpec& spec, const ck_host& host, Suite suite,
                             uint64_t seed, std::span<const ck_kernel> siblings) {
  const auto list = [&] { return Lister(kernel, siblings, spec, host, seed).list(suite); };
  // Listing calls the op's own check, so a child shows first that this is safe.
  if (spec.check != nullptr) {
    about("the op's check", [&] { isolated([&] { return std::to_string(list().size()); }); });
  }
  return list();
}

}  // namespace ck::conformance
