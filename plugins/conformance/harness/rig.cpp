#include "conformance/harness/rig.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "conformance/harness/allocations.hpp"
#include "conformance/harness/isolation.hpp"
#include "ops/abi_node.hpp"
#include "support/arithmetic.hpp"

namespace ck::conformance {
namespace {

constexpr int64_t layout_alignment = 64;

using Memory = std::shared_ptr<Guarded>;

/// The range of each loop that one call covers.
struct Block {
  Shape begin;
  Shape end;
};

Edge edge_of(Style style) { return style == Style::orderly ? Edge::end : Edge::start; }

Memory allocate(const Operand& operand, const ck_layout* layout, Edge edge) {
  const int64_t bytes = stored_bytes(operand, layout);
  // The size is a whole number of elements, so at either edge those are aligned.
  return std::make_shared<Guarded>("'" + operand.buffer + "'", bytes,
                                   layout == nullptr ? 1 : layout_alignment, edge);
}

Memory read_only_copy(const Operand& operand, std::span<const std::byte> bytes, Edge edge) {
  Memory buffer = allocate(operand, nullptr, edge);
  copy_bytes(bytes, buffer->bytes().data());
  buffer->make_read_only();
  return buffer;
}

// Each band has guards of its own: the host packs neighbouring bands at the same time.
Memory packed_copy(const Operand& weight, std::span<const std::byte> bytes, const ck_layout* layout,
                   Edge edge) {
  note_activity(fmt::format("packing '{}'", weight.buffer));
  Memory whole = allocate(weight, layout, edge);
  const int64_t rows = weight.shape[0];
  Operand band = weight;
  size_t offset = 0;
  for (int64_t first = 0; first < rows; first += band.shape[0]) {
    band.shape[0] = std::min(layout->band_rows, rows - first);
    const Memory source =
        read_only_copy(band, bytes.subspan(first * (weight.bytes() / rows), band.bytes()), edge);
    const Guarded target("the packed band", stored_bytes(band, layout), layout_alignment, edge);
    const ck_tensor tensor = to_abi(band, source->bytes().data());
    forbid_allocation([&] { layout->pack(&tensor, target.bytes().data()); });
    target.check_margins();
    if (offset + target.bytes().size() > whole->bytes().size()) fail("its bands are larger than the whole");
    copy_bytes(target.bytes(), whole->bytes().data() + offset);
    offset += target.bytes().size();
  }
  whole->make_read_only();
  return whole;
}

Shape coordinates(const Shape& shape, int64_t index) {
  Shape place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return place;
}

/// Gathers an output from the calls, each of which finds the buffer full of NaN.
class Output {
 public:
  Output(const OpInstance& op, size_t arg, std::span<std::byte> buffer)
      : operand_(*op.operands[arg]),
        buffer_(buffer),
        gathered_(buffer.size()),
        written_(element_count(operand_.shape)) {
    for (const char axis : op.spec->args[arg].axes) loop_of_axis_.push_back(op.spec->loops.find(axis));
    if (op.spec->args[arg].axes == any_axes) loop_of_axis_.clear();
    fill_with_nan(buffer_);
  }

  void collect(const Block& block) {
    // A call leaves most of the buffer alone.
    constexpr int64_t stretch = 64;
    for (int64_t first = 0; first < std::ssize(written_); first += stretch) {
      const int64_t end = std::min(first + stretch, std::ssize(written_));
      if (is_nan_fill(elements(first, end))) continue;
      for (int64_t i = first; i < end; ++i) collect_element(block, i);
      fill_with_nan(elements(first, end));
    }
  }

  Values values() const {
    const auto missing = std::find(written_.begin(), written_.end(), false);
    if (missing != written_.end()) {
      fail("{} was never written, or was read first", describe_element(operand_, missing - written_.begin()));
    }
    return decode(operand_.dtype, gathered_, std::ssize(written_));
  }

 private:
  std::span<std::byte> elements(int64_t first, int64_t end) const {
    return buffer_.subspan(first * element_bytes_, (end - first) * element_bytes_);
  }

  void collect_element(const Block& block, int64_t i) {
    const std::span<std::byte> element = elements(i, i + 1);
    if (is_nan_fill(element)) return;
    if (!covers(block, i)) fail("it wrote {}, which is outside its range", describe_element(operand_, i));
    if (written_[i]) fail("it wrote {}, as another call did", describe_element(operand_, i));
    written_[i] = true;
    copy_bytes(element, &gathered_[i * element_bytes_]);
  }

  // Along an axis that is no loop, such as attention's columns, a stray write shows as a second one.
  bool covers(const Block& block, int64_t index) const {
    for (size_t axis = loop_of_axis_.size(); axis-- > 0; index /= operand_.shape[axis]) {
      const size_t loop = loop_of_axis_[axis];
      const int64_t at = index % operand_.shape[axis];
      if (loop != std::string::npos && (at < block.begin[loop] || at >= block.end[loop])) return false;
    }
    return true;
  }

  const Operand& operand_;
  std::span<std::byte> buffer_;
  std::vector<std::byte> gathered_;
  std::vector<bool> written_;
  int64_t element_bytes_ = byte_size(operand_.dtype, 1);
  std::vector<size_t> loop_of_axis_;
};

/// One step of a case: a kernel bound to its memory.
class BoundKernel {
 public:
  BoundKernel(const ck_kernel& kernel, const KernelPlan& plan, const OpInstance& op, Style style,
              Random& random)
      : kernel_(kernel),
        plan_(plan),
        op_(op),
        style_(style),
        random_(random),
        node_(op),
        workspace_("the workspace", plan.workspace_bytes, layout_alignment, edge_of(style)),
        shared_("the shared scratch", plan.shared_bytes, layout_alignment, edge_of(style)) {}

  void bind(size_t arg, const Memory& buffer) {
    buffers_[arg] = buffer;
    node_.set_data(arg, buffer->bytes().data());
    if (op_.spec->args[arg].direction == Direction::out) outputs_.try_emplace(arg, op_, arg, buffer->bytes());
  }

  std::vector<Values> run() {
    spoil(shared_);
    for (int64_t round = 0; round < plan_.stage_rounds; ++round) {
      for (const Block& block : cut({plan_.stage_items}, {1}, {plan_.stage_items})) {
        call(fmt::format("stage on items {} to {}", block.begin[0], block.end[0]), kernel_.stage, block,
             round);
      }
    }
    shared_.make_read_only();
    for (const Block& block : cut(op_.loop_extents(), plan_.tiles, plan_.max_blocks)) {
      call(fmt::format("run from {} to {}", describe(block.begin), describe(block.end)), kernel_.run, block);
      for (auto& [arg, output] : outputs_) output.collect(block);
    }
    note_activity(style_ == Style::orderly ? "" : "with the loops cut at random");
    workspace_.check_margins();
    shared_.check_margins();
    for (const auto& [arg, buffer] : buffers_) buffer->check_margins();
    return results();
  }

 private:
  void spoil(const Guarded& scratch) const {
    fill_bytes(scratch.bytes(), style_ == Style::orderly ? std::byte{0xFF} : std::byte{0x7B});
  }

  std::vector<Block> cut(const Shape& extents, const Shape& tiles, const Shape& max_blocks) {
    std::vector<Block> blocks(1);
    for (size_t loop = 0; loop < extents.size(); ++loop) {
      const int64_t tile = std::min(tiles[loop], extents[loop]);
      std::vector<Block> finer;
      for (int64_t begin = 0, end = 0; begin < extents[loop]; begin = end) {
        const int64_t most = std::clamp<int64_t>(max_blocks[loop] / tile, 1, ceil_div(extents[loop], tile));
        end = std::min(extents[loop], begin + tile * tiles_in_call(most));
        for (Block block : blocks) {
          block.begin.push_back(begin);
          block.end.push_back(end);
          finer.push_back(std::move(block));
        }
      }
      blocks = std::move(finer);
    }
    if (style_ == Style::scattered) std::ranges::shuffle(blocks, random_.engine());
    return blocks;
  }

  int64_t tiles_in_call(int64_t most) {
    if (style_ == Style::orderly) return most;
    return random_.one_in(3) ? 1 : 1 + random_.below(most);
  }

  void call(const std::string& activity, void (*function)(const ck_call*), const Block& block,
            int64_t round = 0) {
    note_activity(activity);
    spoil(workspace_);
    const ck_call arguments{sizeof arguments,          node_.get(),
                            block.begin.data(),        block.end.data(),
                            workspace_.bytes().data(), shared_.bytes().data(),
                            plan_.params.data(),       round};
    forbid_allocation([&] {
      if (kernel_.enter != nullptr) kernel_.enter(node_.get());
      function(&arguments);
      if (kernel_.leave != nullptr) kernel_.leave();
    });
  }

  std::vector<Values> results() const {
    std::vector<Values> values(op_.operands.size());
    for (const auto& [arg, output] : outputs_) values[arg] = output.values();
    for (const auto& [arg, buffer] : buffers_) {
      const Operand& operand = *op_.operands[arg];
      if (operand.role == Role::state && plan_.layouts[arg] == nullptr) {
        values[arg] = decode(operand.dtype, buffer->bytes(), element_count(operand.shape));
      }
    }
    return values;
  }

  const ck_kernel& kernel_;
  const KernelPlan& plan_;
  const OpInstance& op_;
  Style style_;
  Random& random_;
  AbiNode node_;
  Guarded workspace_;
  Guarded shared_;
  std::map<size_t, Memory> buffers_;
  std::map<size_t, Output> outputs_;
};

}  // namespace

std::vector<Values> Rig::run(const ck_kernel& kernel, const KernelPlan& plan, const OpInstance& op,
                             const Inputs& inputs) {
  const Edge edge = edge_of(style_);
  BoundKernel bound(kernel, plan, op, style_, random_);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i]) continue;
    const Operand& operand = *op.operands[i];
    const ck_layout* layout = plan.layouts[i];
    if (operand.role == Role::state) {
      Memory& state = state_[operand.buffer];
      if (!state) state = allocate(operand, layout, edge);
      bound.bind(i, state);
    } else if (operand.role == Role::output) {
      bound.bind(i, allocate(operand, nullptr, edge));
    } else if (layout != nullptr) {
      bound.bind(i, packed_copy(operand, inputs[i], layout, edge));
    } else {
      bound.bind(i, read_only_copy(operand, inputs[i], edge));
    }
  }
  return bound.run();
}

std::string describe_element(const Operand& operand, int64_t index) {
  return operand.buffer + describe(coordinates(operand.shape, index));
}

}  // namespace ck::conformance
