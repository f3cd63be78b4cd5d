#include "codegen/cuda/emit/warpgroups.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen/cuda/emit/fragments.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

// A factor as wgmma takes it: a descriptor of its box in the pipeline's current stage, or
// fragments.
class Factor {
 public:
  Factor(ThreadTile& thread, const Expr& factor, int side)
      : fragments_(thread, factor, side), inner_(thread.distribution().product->inner) {
    const auto [pipeline, box] = thread.memory().plan().box_of(factor);
    if (box == nullptr) return;
    box_ = box;
    Expr start = ir::integer(0);
    const std::vector<Bit>& bits = thread.layout().threads;
    if (bits.size() > kWarpgroupBits && bits.back().axis >= 0)
      start = ir::index(kWarpgroupIndex) * box->distance(bits.back().axis, bits.back().step);
    Code& code = thread.code();
    const std::string address = code.address(box->buffer, start);
    descriptor_ = code.temporary("tile");
    code.line("const u64 {} = describe({} + {}.slot * {}, {});", descriptor_, address,
              pipeline->name, box->elements(), is_transposed() ? box->panel_elements : 0);
  }

  [[nodiscard]] bool is_in_registers() const { return box_ == nullptr; }
  [[nodiscard]] bool is_transposed() const { return box_ != nullptr && box_->along != inner_; }

  std::string at(const Point& point) {
    if (is_in_registers()) return fragments_(point);
    std::int64_t elements = 0;
    for (int axis = 0; axis < std::ssize(point); ++axis)
      elements += box_->distance(axis, point[axis]);
    // A descriptor counts in units of 16 bytes.
    return elements == 0 ? descriptor_ : fmt::format("{} + {}", descriptor_, elements / 8);
  }

 private:
  FragmentLoader fragments_;
  int inner_;
  const TmaBox* box_ = nullptr;
  std::string descriptor_;
};

// The sums of one instruction, which has 64 rows and all of the warpgroup's columns.
struct Strip {
  Point first;
  std::string name;
};

// Each four of a strip's sums lie as those of one `mma.sync` do.
std::vector<Strip> gather_strips(ThreadTile& thread, std::span<const Point> points,
                                 std::span<Variable> sums) {
  const TensorProduct& product = *thread.distribution().product;
  std::vector<Strip> strips;
  for (const Point& first : points) {
    if (first[product.row] % product.instruction->shape.m != 0 || first[product.column] != 0)
      continue;
    const std::string name =
        strips.emplace_back(Strip{first, thread.code().temporary("sums")}).name;
    std::vector<std::string> members(2 * thread.layout().offsets(product.column).size());
    for (int n = 0; n < std::ssize(members); ++n) {
      Point point = first;
      point[product.row] += n / 2 % 2 * 8;
      point[product.column] += n / 4 * 8 + n % 2;
      Variable& sum = sums[std::ranges::find(points, point) - points.begin()];
      members[n] = std::exchange(sum.name, fmt::format("{}[{}]", name, n));
    }
    thread.code().line("float {}[] = {{{}}};", name, fmt::join(members, ", "));
  }
  return strips;
}

}  // namespace

void emit_warpgroup_steps(ThreadTile& thread, std::span<const Point> points,
                          std::span<Variable> sums, bool stays_in_flight) {
  const TensorProduct& product = *thread.distribution().product;
  Code& code = thread.code();
  const std::vector<Strip> strips = gather_strips(thread, points, sums);
  Factor rows(thread, product.left, product.row);
  Factor columns(thread, product.right, product.column);
  const std::string form =
      fmt::format("wgmma_n{}_{}{}<{}{}>", 4 * thread.layout().offsets(product.column).size(),
                  to_string(product.left->type), rows.is_in_registers() ? "_from_registers" : "",
                  rows.is_in_registers() ? "" : fmt::format("{}, ", rows.is_transposed()),
                  columns.is_transposed());

  std::vector<std::string> steps;
  std::set<std::string> fragments;
  for (std::int64_t term = 0; term < thread.layout().span(product.inner);
       term += product.instruction->depth()) {
    for (auto [point, name] : strips) {
      point[product.inner] = term;
      const std::string left = rows.at(point);
      if (rows.is_in_registers()) fragments.insert(left);
      steps.push_back(fmt::format("{}({}, {}, {});", form, name, left, columns.at(point)));
    }
  }
  const auto pin_sums = [&] {
    for (const Strip& strip : strips) code.line("pin({});", strip.name);
  };
  for (const std::string& name : fragments) code.line("pin({}.elements);", name);
  pin_sums();
  code.line("begin_products();");
  for (const std::string& step : steps) code.line("{}", step);
  code.line("commit_products();");
  code.line("await_products<{}>();", stays_in_flight ? 1 : 0);
  if (!stays_in_flight) pin_sums();
}

}  // namespace kiln::cuda::codegen
