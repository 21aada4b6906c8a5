#include <algorithm>
#include <span>

#include "report/sections.hpp"
#include "support/file.hpp"

namespace ck::report {
namespace {

/// As many nodes as have room for their names.
constexpr size_t named_nodes = 22;

/// A buffer's place in memory and in time.
struct Tenant {
  std::string_view name;
  Placement place;
  Role role = Role::activation;
  /// The nodes that use it, in order.
  std::vector<size_t> users;
};

std::vector<Tenant> tenants_of(const Plan& plan, Arena arena) {
  const BufferIndex buffers(plan.graph);
  std::map<std::string_view, std::vector<size_t>> uses;
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    for (const auto& operand : plan.nodes[i].op.operands) {
      if (operand) uses[operand->buffer].push_back(i);
    }
  }
  std::vector<Tenant> tenants;
  for (const auto& [name, place] : plan.memory.buffers) {
    if (place.arena == arena) tenants.push_back({name, place, buffers.at(name).role, uses[name]});
  }
  return tenants;
}

/// The end of the memory that the first `node_count` nodes need.
int64_t top_within(std::span<const Tenant> tenants, size_t node_count) {
  int64_t top = 1;
  for (const Tenant& tenant : tenants) {
    if (tenant.role != Role::input && tenant.users.front() >= node_count) continue;
    top = std::max(top, tenant.place.offset + tenant.place.bytes);
  }
  return top;
}

/// The name, or else its last part, or else nothing.
std::string_view label_within(std::string_view name, double width) {
  constexpr double width_of_letter = 6;
  for (const std::string_view label : {name, name.substr(name.rfind('.') + 1)}) {
    if (8 + width_of_letter * static_cast<double>(label.size()) <= width) return label;
  }
  return {};
}

class MemoryMap {
 public:
  /// Shows the first `node_count` nodes.
  MemoryMap(const Plan& plan, std::span<const Tenant> tenants, size_t node_count, double width,
            Palette& palette)
      : plan_(plan),
        palette_(palette),
        node_count_(node_count),
        width_(width),
        axes_{{0, static_cast<double>(node_count), Axes::left, width - 16},
              {0, static_cast<double>(top_within(tenants, node_count)), Axes::top + plot_height, Axes::top}} {
    for (const double offset : nice_ticks(0, axes_.y.high, 5)) {
      svg_.add("{}", axes_.y_tick(offset, with_prefix(offset) + "B"));
    }
    add_node_labels();
    for (const Tenant& tenant : tenants) add(tenant);
  }

  Html figure(std::string_view title, std::string_view remark) const {
    const double height = axes_.y.start + (names_nodes() ? 110 : 40);
    return Html(
        "<figure class=card><figcaption><b>{}</b> {}</figcaption><svg viewBox='0 0 {} "
        "{}'>\n{}</svg>{}</figure>\n",
        title, remark, width_, height, svg_, palette_.legend(ops_));
  }

 private:
  static constexpr double plot_height = 220;
  static constexpr double least_visible = 1.5;

  bool names_nodes() const { return node_count_ <= named_nodes; }

  void add_node_labels() {
    if (names_nodes()) {
      for (size_t i = 0; i < node_count_; ++i) {
        svg_.add("<text class=end transform='translate({:.1f} {}) rotate(-35)'>{}</text>\n",
                 axes_.x(static_cast<double>(i) + 0.5), axes_.y.start + 14, plan_.graph.nodes[i].name);
      }
      return;
    }
    for (const double node : nice_ticks(0, axes_.x.high, 8))
      svg_.add("{}", axes_.x_tick(node, fmt::format("{}", node)));
    svg_.add("<text class=middle x='{}' y='{}'>node, in the order of running</text>\n",
             axes_.x(axes_.x.high / 2), axes_.y.start + 34);
  }

  // The caller fills inputs before the step, and reads outputs after it.
  void add(const Tenant& tenant) {
    if (is_resident(tenant.role)) {
      svg_.add("<g class=held>{}</g>", box(tenant, 0, node_count_, colour_of(tenant.users.front()), 0));
      for (const size_t node : tenant.users) add_box(tenant, node, node + 1, colour_of(node));
    } else if (tenant.role == Role::input) {
      add_box(tenant, 0, node_count_, -1);
    } else {
      const size_t first = tenant.users.front();
      add_box(tenant, first, tenant.role == Role::output ? node_count_ : tenant.users.back() + 1,
              colour_of(first));
    }
  }

  int colour_of(size_t node) {
    const std::string& op = plan_.graph.nodes[node].op;
    if (node < node_count_) ops_.insert(op);
    return palette_.colour_of(op);
  }

  void add_box(const Tenant& tenant, size_t first_node, size_t end_node, int colour) {
    if (first_node < node_count_)
      svg_.add("{}", box(tenant, first_node, std::min(end_node, node_count_), colour, least_visible));
  }

  Html box(const Tenant& tenant, size_t first_node, size_t end_node, int colour, double least) const {
    const Placement& place = tenant.place;
    const double x = axes_.x(static_cast<double>(first_node));
    const double width = std::max(axes_.x(static_cast<double>(end_node)) - x, least);
    const double bottom = axes_.y(static_cast<double>(place.offset));
    const double height = std::max(bottom - axes_.y(static_cast<double>(place.offset + place.bytes)), least);
    Html svg(
        "<rect class='c{} {}' x='{:.1f}' y='{:.2f}' width='{:.1f}' height='{:.2f}'>"
        "<title>{}\n{} at offset {}</title></rect>\n",
        colour, std::min(width, height) > 5 ? "framed" : "", x, bottom - height, width, height, tenant.name,
        format_bytes(place.bytes), place.offset);
    if (const std::string_view label = label_within(tenant.name, width); height >= 13 && !label.empty()) {
      svg.add("<text class=label x='{:.1f}' y='{:.1f}'>{}</text>\n", x + 4, bottom - height / 2 + 3.5, label);
    }
    return svg;
  }

  const Plan& plan_;
  Palette& palette_;
  size_t node_count_;
  double width_;
  Axes axes_;
  Html svg_;
  std::set<std::string> ops_;
};

}  // namespace

Html memory_maps(const Plan& plan, Palette& palette) {
  constexpr double full_width = 1200;
  const size_t node_count = plan.nodes.size();
  const std::vector<Tenant> activations = tenants_of(plan, Arena::activations);
  int64_t unshared = 0;
  for (const Tenant& tenant : activations) unshared += tenant.place.bytes;
  const std::string remark =
      fmt::format("{}, for buffers that add up to {}. Each has the colour of the op that writes it.",
                  format_bytes(plan.memory.total(Arena::activations)), format_bytes(unshared));
  Html maps = MemoryMap(plan, activations, node_count, full_width, palette).figure("activations", remark);
  if (node_count > named_nodes) {
    maps.add("{}", MemoryMap(plan, activations, named_nodes, full_width, palette)
                       .figure("activations", fmt::format("The first {} nodes, enlarged.", named_nodes)));
  }

  Html residents;
  for (size_t i = 0; i < arena_names.size(); ++i) {
    const auto arena = static_cast<Arena>(i);
    if (arena == Arena::activations || plan.memory.total(arena) == 0) continue;
    residents.add(
        "{}", MemoryMap(plan, tenants_of(plan, arena), node_count, full_width / 2, palette)
                  .figure(arena_names[i], format_bytes(plan.memory.total(arena)) +
                                              ", held throughout. The marks show when each part is used."));
  }
  return Html(
      "<p class=note>Offset in the arena against lifetime. Point at a buffer for its name and size.</p>\n"
      "{}<div class=pair>{}</div>\n",
      maps, residents);
}

}  // namespace ck::report
