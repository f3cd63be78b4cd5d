#include "parts/layouts.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <set>

#include "ir/algebra/build.h"
#include "parts/groups.h"
#include "parts/layout_cost.h"
#include "parts/nests.h"
#include "parts/permute.h"
#include "support/stack.h"

namespace kiln::parts {
namespace {

using ir::Expr;

// Fewer channels than this, such as a pixel's colours, would leave most of a vector idle.
constexpr double kFewestChannels = 8;
// Tensors are turned if that saves this share of the time of all that touches them, and this many
// cycles.
constexpr double kLeastShare = 0.03;
constexpr double kLeastCycles = 2000;
constexpr double kWarpLanes = 32;

// Some of a tensor's dimensions, or some of a nest's indices.
using Numbers = std::vector<int>;

bool has(const Numbers& numbers, int number) { return std::ranges::count(numbers, number) > 0; }

Numbers without(Numbers numbers, const Numbers& others) {
  std::erase_if(numbers, [&](int number) { return has(others, number); });
  return numbers;
}

// Finds the channels of each tensor. The first mark that a tensor gets stays.
class ChannelFinder {
 public:
  ChannelFinder(const ir::Program& program, const Nests& nests)
      : program_(program), nests_(nests), channels_(program.tensors.size()) {}

  std::vector<Numbers> run() && {
    for (const Nest& nest : nests_.all) {
      if (const Expr filter = filter_of(nest)) mark_result(nest, used_in(filter, nest.free));
      for (; !pending_.empty(); pending_.pop_front()) spread_from(pending_.front());
    }
    return std::move(channels_);
  }

 private:
  // Of a reduction's reads, the largest that is constant, or that stands still while another
  // slides.
  [[nodiscard]] Expr filter_of(const Nest& nest) const {
    Expr filter;
    double largest = 0;
    for (const Expr& read : nest.reads) {
      const Numbers own = used_in(read, nest.free);
      const Numbers terms = used_in(read, nest.reduced);
      if (own.empty() || terms.empty()) continue;
      const Numbers positions = without(nest.free, own);
      const double size = nests_.volume(own) * nests_.volume(terms);
      if (size > largest && (nests_.is_constant[read->value] || has_window(nest, positions)))
        std::tie(filter, largest) = std::pair(read, size);
    }
    return filter;
  }

  [[nodiscard]] bool has_window(const Nest& nest, const Numbers& positions) const {
    for (const Expr& read : nest.reads) {
      for (const Expr& coordinate : read->operands) {
        if (std::ranges::any_of(positions,
                                [&](int index) { return slides(coordinate, nest, nests_, index); }))
          return true;
      }
    }
    return false;
  }

  void spread_from(int tensor) {
    for (const int number : nests_.touching[tensor]) {
      const Nest& nest = nests_.all[number];
      for (const Expr& read : nest.reads) {
        if (nest.tensor == tensor) spread_back(nest, read);
        if (read->value == tensor) spread_forward(nest, read);
      }
    }
  }

  // The channels of what is read are the dimensions that no position moves. If positions move
  // them all, as in a pixel shuffle, they are those that a channel moves too.
  void spread_back(const Nest& nest, const Expr& read) {
    Numbers own;
    for (const int dimension : channels_[nest.tensor])
      own.push_back(program_.tensors[nest.tensor].indices[dimension]);
    const Numbers positions = without(nest.free, own);
    Numbers sure;
    Numbers mixed;
    for (int n = 0; n < std::ssize(read->operands); ++n) {
      const bool moves_with_channel = !used_in(read[n], own).empty();
      if (!used_in(read[n], positions).empty()) {
        if (moves_with_channel) mixed.push_back(n);
      } else if (moves_with_channel ||
                 (!used_in(read[n], nest.reduced).empty() && !covers(read, own))) {
        sure.push_back(n);
      }
    }
    mark(static_cast<int>(read->value), sure.empty() ? mixed : sure);
  }

  // A result's channels are its indices that move no position of what it reads. A read that is
  // only broadcast along some says nothing of those.
  void spread_forward(const Nest& nest, const Expr& read) {
    Numbers own = nest.free;
    bool is_contracted = false;
    for (int n = 0; n < std::ssize(read->operands); ++n) {
      if (has(channels_[read->value], n)) {
        is_contracted |= !used_in(read[n], nest.reduced).empty();
      } else {
        own = without(std::move(own), used_in(read[n], nest.free));
      }
    }
    if (is_contracted || covers(read, own)) mark_result(nest, own);
  }

  [[nodiscard]] bool covers(const Expr& read, const Numbers& indices) const {
    return nests_.volume(used_in(read, indices)) == nests_.volume(indices);
  }

  void mark_result(const Nest& nest, const Numbers& indices) {
    const ir::TensorInfo& info = program_.tensors[nest.tensor];
    Numbers dimensions;
    for (int n = 0; n < std::ssize(info.indices) && info.kind == ir::TensorKind::map; ++n) {
      if (has(indices, info.indices[n])) dimensions.push_back(n);
    }
    mark(nest.tensor, std::move(dimensions));
  }

  void mark(int tensor, Numbers dimensions) {
    if (!channels_[tensor].empty() || nests_.is_constant[tensor] ||
        program_.tensors[tensor].kind != ir::TensorKind::map)
      return;
    const std::vector<double>& shape = nests_.shapes[tensor];
    std::erase_if(dimensions, [&](int dimension) { return shape[dimension] == 1; });
    double channels = 1;
    for (const int dimension : dimensions) channels *= shape[dimension];
    const auto long_ones = std::ranges::count_if(shape, [](double extent) { return extent > 1; });
    if (channels < kFewestChannels || std::ssize(dimensions) == long_ones) return;
    channels_[tensor] = std::move(dimensions);
    pending_.push_back(tensor);
  }

  const ir::Program& program_;
  const Nests& nests_;
  std::vector<Numbers> channels_;
  std::deque<int> pending_;
};

// Nothing if a channel is innermost already.
DimensionOrder with_channels_last(const std::vector<double>& shape, const Numbers& channels) {
  if (channels.empty() || std::all_of(shape.begin() + channels.back() + 1, shape.end(),
                                      [](double extent) { return extent == 1; }))
    return {};
  DimensionOrder order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int dimension) { return !has(channels, dimension); });
  return order;
}

// Tensors that are to be turned together, and the nests that touch them.
struct Region {
  std::set<int> tensors;
  std::set<int> nests;
};

Region region_of(int first, const Nests& nests, const std::vector<DimensionOrder>& proposed) {
  Region region;
  for (std::vector<int> pending = {first}; !pending.empty();) {
    const int tensor = pending.back();
    pending.pop_back();
    if (proposed[tensor].empty() || !region.tensors.insert(tensor).second) continue;
    for (const int number : nests.touching[tensor]) {
      if (!region.nests.insert(number).second) continue;
      pending.push_back(nests.all[number].tensor);
      for (const Expr& read : nests.all[number].reads)
        pending.push_back(static_cast<int>(read->value));
    }
  }
  return region;
}

std::vector<DimensionOrder> choose_orders(const ir::Program& program, const Nests& nests,
                                          const std::vector<bool>& permutable, double lanes) {
  const std::vector<Numbers> channels = ChannelFinder(program, nests).run();
  const std::vector<DimensionOrder> as_written(program.tensors.size());
  std::vector<DimensionOrder> orders = as_written;
  for (std::size_t tensor = 0; tensor < orders.size(); ++tensor) {
    if (permutable[tensor])
      orders[tensor] = with_channels_last(nests.shapes[tensor], channels[tensor]);
  }

  std::vector<bool> is_settled(orders.size());
  for (int first = 0; first < std::ssize(orders); ++first) {
    if (orders[first].empty() || is_settled[first]) continue;
    const Region region = region_of(first, nests, orders);
    double before = 0;
    double after = 0;
    for (const int number : region.nests) {
      before += cycles_of(nests.all[number], program, nests, as_written, lanes);
      after += cycles_of(nests.all[number], program, nests, orders, lanes);
    }
    const bool gains = before - after > std::max(kLeastShare * before, kLeastCycles);
    for (const int tensor : region.tensors) {
      is_settled[tensor] = true;
      if (!gains) orders[tensor].clear();
    }
  }
  return orders;
}

}  // namespace

std::shared_ptr<const ir::Program> choose_layouts(std::shared_ptr<const ir::Program> program,
                                                  std::span<const std::int64_t> typical,
                                                  const targets::Machine& machine,
                                                  std::span<const int> kept) {
  std::vector<bool> permutable = find_permutable(*program);
  for (const int tensor : kept) permutable[tensor] = false;
  const auto reduces = [](const ir::TensorInfo& info) {
    return info.value && contains(info.value, ir::OpClass::reduction);
  };
  if (std::ranges::count(permutable, true) == 0 || std::ranges::none_of(program->tensors, reduces))
    return program;

  const double lanes = machine.gpu ? kWarpLanes : machine.vector_bytes / double{sizeof(float)};
  return with_large_stack([&] {
    if (std::optional<ir::Program> split = split_groups(*program, permutable))
      program = std::make_shared<const ir::Program>(std::move(*split));
    const std::vector<DimensionOrder> orders =
        choose_orders(*program, find_nests(*program, typical), permutable, lanes);
    return std::ranges::all_of(orders, &DimensionOrder::empty)
               ? program
               : std::make_shared<const ir::Program>(permute(*program, orders));
  });
}

}  // namespace kiln::parts
