#include <algorithm>
#include <cmath>

#include <ckernel/sparse_ops.h>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::ngram_embedding {
namespace {

const std::vector<double>& whole_numbers(const OpInstance& op, size_t attr, double least) {
  const auto& list = std::get<std::vector<double>>(op.attrs[attr]);
  const auto fits = [&](double x) { return x == std::trunc(x) && x >= least && x < 0x1p32; };
  if (!std::ranges::all_of(list, fits))
    fail("{} must be whole numbers from {} to 2^32 - 1", op.spec->attrs[attr].name, least);
  return list;
}

void refine(OpInstance& op) {
  const auto& multipliers = whole_numbers(op, CK_NGRAM_MULTIPLIERS, 0);
  const auto& offsets = whole_numbers(op, CK_NGRAM_OFFSETS, 0);
  const auto& sizes = whole_numbers(op, CK_NGRAM_SIZES, 1);
  const int64_t reach = op.extents['g'];
  const int64_t heads = op.extents['h'] = std::ssize(sizes);
  if (std::ssize(multipliers) != 2 * (reach + 1))
    fail("a history of {} ids takes {} halves of multipliers, not {}", reach, 2 * (reach + 1),
         multipliers.size());
  if (std::ssize(offsets) != heads) fail("there are {} offsets for {} sizes", offsets.size(), heads);
  if (heads % reach != 0) fail("{} heads are not {} equal runs", heads, reach);
  if (op.extents['e'] != heads * op.extents['c'])
    fail("{} heads of {} do not make {} columns", heads, op.extents['c'], op.extents['e']);
  for (int64_t head = 0; head < heads; ++head) {
    if (offsets[head] + sizes[head] > product(op, "v"))
      fail("head {} reaches past the table's {} rows", head, op.extents['v']);
  }
  if (op.integer(CK_NGRAM_END_ID) < 0 || op.integer(CK_NGRAM_END_ID) >= 1 << 24)
    fail("end_id must be from 0 to 2^24 - 1");
}

double bytes(const OpInstance& op) {
  const auto table = static_cast<double>(op.operands[CK_NGRAM_TABLE]->bytes());
  return table * product(op, "th") / product(op, "v") + 4 * product(op, "te");
}

constexpr int64_t end_id = 7;

// r: the heads of a run.
void add_heads(CaseStep& step) {
  Sizes& size = step.sizes;
  std::vector<double> multipliers;
  for (uint32_t i = 1; i <= 2 * (size['g'] + 1); ++i) multipliers.push_back(i * 0x9E3779B1U);
  std::vector<double> offsets;
  std::vector<double> sizes;
  size['v'] = 0;
  for (int64_t head = 0; head < size['g'] * size['r']; ++head) {
    offsets.push_back(static_cast<double>(size['v']));
    sizes.push_back(static_cast<double>(3 + 2 * head));
    size['v'] += 3 + 2 * head;
  }
  size['e'] = std::ssize(sizes) * size['c'];
  step.attrs = {{"multipliers", multipliers}, {"offsets", offsets}, {"sizes", sizes}, {"end_id", end_id}};
}

// The sequences share the rows of three steps, and in the last of them one starts anew.
Steps steps(CaseStep usual) {
  add_heads(usual);
  const int64_t count = usual.sizes['n'];
  std::vector<int32_t> lengths(count);
  Steps all(3, usual);
  for (uint32_t drawn = 0; CaseStep & step : all) {
    if (&step == &all.back()) lengths.back() = 0;
    for (int64_t t = 0; t < step.sizes['t']; ++t) {
      const int64_t sequence = count - 1 - t * count / step.sizes['t'];
      const uint32_t id = (++drawn * 0x9E3779B1U) >> 8U;
      step.indices.push_back(lengths[sequence]++);
      step.other_indices["sequences"].push_back(static_cast<int32_t>(sequence));
      step.other_indices["ids"].push_back(static_cast<int32_t>(id % 5 == 0 ? end_id : id));
    }
  }
  return all;
}

OpCases cases() {
  return {.sizes = {rows(),
                    {.letter = 'n', .usual = 2, .large = 1, .others = {1, 5}},
                    {.letter = 'g', .usual = 2, .large = 2, .others = {1, 4}},
                    {.letter = 'r', .usual = 2, .large = 8, .others = {1}},
                    {.letter = 'c', .usual = 5, .large = 128, .others = {1, 32}}},
          .steps = steps};
}

}  // namespace

OpSpec spec() {
  return {.name = "ngram_embedding",
          .args = {matrix("table", "vc"), indices("ids", 0), indices("positions", 0), out("out", "te"),
                   updated("history", "ng"), maybe(indices("sequences", 'n'))},
          .attrs = {{.name = "multipliers", .type = AttrType::list},
                    {.name = "offsets", .type = AttrType::list},
                    {.name = "sizes", .type = AttrType::list},
                    {.name = "end_id", .type = AttrType::integer}},
          .loops = "th",
          .refine = refine,
          .flops = no_flops,
          .bytes = bytes,
          .state = StateKind::by_sequence,
          .cases = cases};
}

}  // namespace ck::builtin::ngram_embedding
