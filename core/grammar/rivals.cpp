#include "grammar/rivals.hpp"

#include <algorithm>

namespace ck::grammar {
namespace {

/// How far into properties and items a difference is looked for.
constexpr int max_proof_levels = 4;

/// In each question, `mine` stands for what would be written, and `rival` for all that a validator might
/// take.
class Prover {
 public:
  explicit Prover(Shapes& shapes) : shapes_(&shapes) {}

  void narrow(Shape& mine, SchemaId rival) {
    for (const Alternative& alternative : shapes_->alternatives({rival})) {
      const Shape& theirs = shapes_->shape(alternative.parts);
      for (const Types types : {type::null, type::true_value, type::false_value, type::number, type::string,
                                type::array, type::object}) {
        if (is_certain(theirs) && differ_at_some_level(mine, theirs, types)) continue;
        if ((mine.types & types) == 0) continue;
        if (is_certain(theirs) && avoid(mine, theirs, types, alternative.rivals.empty())) continue;
        (*shapes_)[rival].source.reject(
            "oneOf and not are supported only where it can be shown that no value fits both this schema and "
            "the one that is to hold; use anyOf, or tell them apart by a type or a constant");
      }
    }
  }

 private:
  bool is_certain(const Shape& rival) const {
    return std::ranges::none_of(rival.parts, [&](SchemaId id) { return (*shapes_)[id].may_be_ignored; });
  }

  int keywords_of(const Shape& shape) const {
    int count = 0;
    for (const SchemaId id : shape.parts) count += (*shapes_)[id].keywords;
    return count;
  }

  /// Gives up values that the rival takes. If it is not `exact`, it may take fewer than its shape says.
  bool avoid(Shape& mine, const Shape& rival, Types types, bool exact) {
    const bool has_one_value = types < type::integer;
    if (exact && (has_one_value || keywords_of(rival) == 0) && (mine.types & types & ~rival.types) == 0) {
      mine.types &= static_cast<Types>(~types);
      return true;
    }
    if (types != type::object) return false;
    if (exact && keywords_of(rival) == 1 && rival.required.size() == 1) {
      mine.forbidden.insert(*rival.required.begin());
      return true;
    }
    // A discriminator that has a default is not required, and yet it must be there.
    for (const std::string_view name : mine.names) {
      shapes_->budget().spend(8 + name.size() / 4);
      if (!rival.named.contains(name) || !properties_differ(mine, rival, name, 0)) continue;
      mine.required.insert(name);
      return true;
    }
    return false;
  }

  bool differ_at_some_level(const Shape& mine, const Shape& rival, Types types) {
    for (int levels = 1; levels <= (types >= type::array ? max_proof_levels : 1); ++levels) {
      if (differ(mine, rival, types, levels)) return true;
    }
    return false;
  }

  bool differ(const Conjunction& mine, const Conjunction& rival, int levels) {
    for (const Alternative& a : shapes_->alternatives(mine)) {
      for (const Alternative& b : shapes_->alternatives(rival)) {
        const Shape& theirs = shapes_->shape(b.parts);
        if (!is_certain(theirs) || !differ(shapes_->shape(a.parts), theirs, type::any, levels)) return false;
      }
    }
    return true;
  }

  bool differ(const Shape& mine, const Shape& rival, Types types, int levels) {
    shapes_->budget().spend(1);
    const Types shared = mine.types & rival.types & types;
    return (shared & (type::null | type::boolean)) == 0 &&
           ((shared & type::number) == 0 || numbers_differ(mine, rival)) &&
           ((shared & type::string) == 0 || strings_differ(mine, rival)) &&
           ((shared & type::array) == 0 || arrays_differ(mine, rival, levels)) &&
           ((shared & type::object) == 0 || objects_differ(mine, rival, levels));
  }

  bool numbers_differ(const Shape& mine, const Shape& rival) {
    if (const auto& listed = mine.numbers ? mine.numbers : rival.numbers) {
      shapes_->budget().spend(10 * listed->size());
      return std::ranges::none_of(
          *listed, [&](const auto& entry) { return mine.admits(entry.first) && rival.admits(entry.first); });
    }
    return mine.interval.high < rival.interval.low || rival.interval.high < mine.interval.low;
  }

  bool strings_differ(const Shape& mine, const Shape& rival) {
    if (const auto& listed = mine.strings ? mine.strings : rival.strings) {
      return std::ranges::none_of(*listed, [&](std::string_view text) {
        return shapes_->admits(rival, text, Matches::possibly) &&
               shapes_->admits(mine, text, Matches::surely);
      });
    }
    if (mine.length.and_also(rival.length).empty()) return true;
    const auto written = shapes_->strings(mine, Matches::surely);
    return written->intersect(*shapes_->strings(rival, Matches::possibly), shapes_->budget()).empty();
  }

  bool arrays_differ(const Shape& mine, const Shape& rival, int levels) {
    const Counts counts = mine.items.and_also(rival.items);
    if (counts.empty()) return true;
    const int32_t distinct = std::min(counts.min, std::max(mine.prefix_items, rival.prefix_items) + 1);
    for (int32_t i = 0; i < distinct && levels > 0; ++i) {
      if (differ(shapes_->of_item(mine, i), shapes_->of_item(rival, i), levels - 1)) return true;
    }
    return false;
  }

  bool properties_differ(const Shape& mine, const Shape& rival, std::string_view key, int levels) {
    return differ(shapes_->of_property(mine, key, Matches::possibly),
                  shapes_->of_property(rival, key, Matches::surely), levels);
  }

  bool objects_differ(const Shape& mine, const Shape& rival, int levels) {
    if (mine.properties.and_also(rival.properties).empty()) return true;
    const auto is_never_written = [&](std::string_view key) {
      shapes_->budget().spend(8 + key.size() / 4);
      return mine.forbidden.contains(key) || (!mine.is_open() && !mine.named.contains(key));
    };
    const auto differs = [&](std::string_view key) {
      return properties_differ(mine, rival, key, levels - 1);
    };
    return std::ranges::any_of(rival.required, is_never_written) ||
           (levels > 0 &&
            (std::ranges::any_of(mine.required, differs) || std::ranges::any_of(rival.required, differs)));
  }

  Shapes* shapes_;
};

}  // namespace

Shape without_rivals(Shapes& shapes, const Alternative& alternative) {
  Shape shape = shapes.shape(alternative.parts);
  shapes.budget().spend(50 + 30 * shape.names.size() + (shape.strings ? shape.strings->size() : 0) +
                        (shape.numbers ? 10 * shape.numbers->size() : 0));
  Prover prover(shapes);
  for (const SchemaId rival : alternative.rivals) prover.narrow(shape, rival);
  return shape;
}

}  // namespace ck::grammar
