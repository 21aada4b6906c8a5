#include "simd/tensors/strided_copy.hpp"

#include <algorithm>
#include <functional>

#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

using Loops = std::span<CopyLoop>;

/// In elements of each stream. Short runs end before the hardware has begun to fetch ahead.
constexpr int64_t fetch_distance = 80;

float widen(float value) { return value; }
float widen(Bf16 value) { return ck_bf16_to_fp32(value.bits); }
void put(float* to, float value) { *to = value; }
void put(Bf16* to, float value) { to->bits = ck_fp32_to_bf16(value); }

// Orders the loops by falling stride on the far side, and joins those that continue each other.
Loops simplify(Loops loops, Far far) {
  std::ranges::sort(loops, std::greater(), far == Far::source ? &CopyLoop::from : &CopyLoop::to);
  size_t count = 0;
  for (const CopyLoop loop : loops) {
    if (loop.size == 1) continue;
    if (count > 0 && loops[count - 1].from == loop.size * loop.from &&
        loops[count - 1].to == loop.size * loop.to) {
      loops[count - 1] = {loops[count - 1].size * loop.size, loop.from, loop.to};
    } else {
      loops[count++] = loop;
    }
  }
  return loops.first(count);
}

CopyLoop take_out(Loops& loops, Loops::iterator place) {
  const CopyLoop loop = *place;
  std::copy(place + 1, loops.end(), place);
  loops = loops.first(loops.size() - 1);
  return loop;
}

template <class From, class To>
void walk(Loops loops, const From* from, To* to, const auto& body) {
  if (loops.empty()) return body(from, to);
  const CopyLoop loop = loops.front();
  if (loops.size() == 1) {
    for (int64_t i = 0; i < loop.size; ++i) body(from + i * loop.from, to + i * loop.to);
  } else {
    for (int64_t i = 0; i < loop.size; ++i)
      walk(loops.subspan(1), from + i * loop.from, to + i * loop.to, body);
  }
}

// For at least a vector's worth. The last vector overlaps the one before, as masks are slow on some CPUs.
[[gnu::always_inline]] inline void by_whole_vectors(int64_t size, const auto& body) {
  for (int64_t offset = 0; offset < size; offset += lanes) body(std::min(offset, size - lanes));
}

template <class From, class To>
void copy_runs(Loops loops, CopyLoop run, const From* source, To* target) {
  const int64_t size = run.size;
  if (run.from == 0) {
    walk(loops, source, target, [size](const From* from, To* to) {
      sweep(size, [&](auto at) { at.store(to, splat(widen(*from))); });
    });
  } else if (size < lanes) {
    const PartVector at{0, static_cast<int>(size)};
    walk(loops, source, target, [at](const From* from, To* to) { at.store(to, at.load(from)); });
  } else {
    walk(loops, source, target, [size](const From* from, To* to) {
      by_whole_vectors(size, [&](int64_t i) { WholeVector{i}.store(to, WholeVector{i}.load(from)); });
    });
  }
}

/// In elements. Each tile asks the cache for the one that lies `ahead` on the far side.
struct TileStrides {
  int64_t from;
  int64_t to;
  int64_t ahead;
};

template <class From, class To>
[[gnu::flatten]] void transpose_run(CopyLoop run, TileStrides strides, const From* from, To* to) {
  by_whole_vectors(run.size, [&](int64_t start) {
    unrolled<lanes>([&](int i) {
      const int64_t ahead = start + strides.ahead;
      __builtin_prefetch(run.from == 1 ? static_cast<const void*>(from + ahead + i * strides.from)
                                       : to + ahead + i * strides.to);
    });
    Vec tile[lanes];
    unrolled<lanes>([&](int i) { tile[i] = WholeVector{start * run.from + i * strides.from}.load(from); });
    transpose(tile);
    unrolled<lanes>([&](int i) { WholeVector{start * run.to + i * strides.to}.store(to, tile[i]); });
  });
}

// `run` has the unit stride on the far side, and loop number `place` on the other. That one goes in bands
// of a vector's length, so that the far side has as many streams.
template <class From, class To>
void copy_transposed(Loops loops, CopyLoop run, size_t place, const From* source, To* target) {
  const CopyLoop band = loops[place];
  const CopyLoop next =
      place + 1 < loops.size() ? loops.back() : CopyLoop{1, lanes * band.from, lanes * band.to};
  const int64_t runs_ahead = ceil_div(fetch_distance, run.size);
  const TileStrides strides = run.from == 1 ? TileStrides{band.from, run.to, runs_ahead * next.from}
                                            : TileStrides{run.from, band.to, runs_ahead * next.to};
  walk(loops.first(place), source, target, [&](const From* outer_from, To* outer_to) {
    by_whole_vectors(band.size, [&](int64_t start) {
      walk(loops.subspan(place + 1), outer_from + start * band.from, outer_to + start * band.to,
           [=](const From* from, To* to) { transpose_run(run, strides, from, to); });
    });
  });
}

template <class From, class To>
void copy_elements(Loops loops, Far far, const From* source, To* target) {
  const auto reads = std::ranges::find(loops, 1, &CopyLoop::from);
  const auto writes = std::ranges::find(loops, 1, &CopyLoop::to);
  if (writes != loops.end() && writes->from <= 1) {
    const CopyLoop run = take_out(loops, writes);
    return copy_runs(loops, run, source, target);
  }
  if (reads != loops.end() && writes != loops.end() && std::min(reads->size, writes->size) >= lanes) {
    const auto [run_at, band_at] = far == Far::source ? std::pair(reads, writes) : std::pair(writes, reads);
    const size_t place = band_at - loops.begin() - (band_at > run_at ? 1 : 0);
    const CopyLoop run = take_out(loops, run_at);
    return copy_transposed(loops, run, place, source, target);
  }
  if (loops.size() > 1 && loops.back().size < lanes) std::swap(loops.back(), loops[loops.size() - 2]);
  walk(loops, source, target, [](const From* from, To* to) { put(to, widen(*from)); });
}

void with_type(Place place, const auto& body) {
  if (place.dtype == CK_BF16) return body(static_cast<Bf16*>(place.data));
  body(static_cast<float*>(place.data));
}

}  // namespace

void copy_strided(Loops loops, Place from, Place to, Far far) {
  with_type(from, [&](const auto* source) {
    with_type(to, [&](auto* target) { copy_elements(simplify(loops, far), far, source, target); });
  });
}

}  // namespace ck::simd
