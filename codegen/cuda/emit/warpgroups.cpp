#include "codegen/cuda/emit/warpgroups.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen/cuda/emit/stores.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

// A descriptor counts in units of 16 bytes.
constexpr std::int64_t kDescriptorUnit = 8;

// A factor that TMA has copied, as wgmma takes it: a descriptor of its box in the current stage.
class BoxedFactor {
 public:
  BoxedFactor(ThreadTile& thread, const Expr& factor)
      : inner_(thread.distribution().product->inner) {
    const auto [pipeline, box] = thread.memory().plan().box_of(factor);
    box_ = box;
    Expr start = ir::integer(0);
    const std::vector<Bit>& bits = thread.layout().threads;
    if (bits.size() > kWarpgroupBits && bits.back().axis >= 0)
      start = ir::index(kWarpgroupIndex) *
              box->distance(bits.back().axis, ir::integer(bits.back().step));
    Code& code = thread.code();
    descriptor_ = code.temporary("tile");
    code.line("const unsigned {} = describe({} + {}, {}) + {}.slot * {};", descriptor_,
              thread.memory().pointer(box->buffer), code(start),
              is_transposed() ? box->panel_elements : 0, pipeline->name,
              box->elements() / kDescriptorUnit);
  }

  [[nodiscard]] bool is_transposed() const { return box_->along != inner_; }

  [[nodiscard]] std::string at(const Point& point) const {
    std::int64_t elements = 0;
    for (int axis = 0; axis < std::ssize(point); ++axis)
      elements += box_->distance(axis, ir::integer(point[axis]))->value;
    return elements == 0 ? descriptor_
                         : fmt::format("{} + {}", descriptor_, elements / kDescriptorUnit);
  }

 private:
  int inner_;
  const TmaBox* box_ = nullptr;
  std::string descriptor_;
};

// The first point of each instruction, which has 64 rows and all of the warpgroup's columns.
std::vector<Point> first_points(const ThreadTile& thread) {
  const TensorProduct& product = *thread.distribution().product;
  std::vector<Point> firsts;
  for (std::int64_t term = 0; term < thread.layout().span(product.inner);
       term += product.instruction->depth()) {
    for (Point point : thread.points(free_axes(thread.compute()))) {
      if (point[product.row] % product.instruction->shape.m != 0 || point[product.column] != 0)
        continue;
      point[product.inner] = term;
      firsts.push_back(point);
    }
  }
  return firsts;
}

bool has_left_in_registers(const ThreadTile& thread) {
  return thread.memory().plan().box_of(thread.distribution().product->left).second == nullptr;
}

// One for each instruction, or none if the left factor is in a box.
std::vector<std::string> left_fragments(ThreadTile& thread, Elements elements) {
  if (!has_left_in_registers(thread)) return {};
  const TensorProduct& product = *thread.distribution().product;
  FragmentLoader rows(thread, product.left, product.row, elements);
  std::vector<std::string> names;
  for (const Point& first : first_points(thread)) names.push_back(rows(first));
  return names;
}

// Gathers the sums of each instruction in an array, where each four lie as those of one `mma.sync`
// do. Gives the arrays' names.
std::vector<std::string> gather_strips(ThreadTile& thread, std::span<const Point> points,
                                       std::span<Variable> sums) {
  const TensorProduct& product = *thread.distribution().product;
  std::vector<std::string> strips;
  for (const Point& first : first_points(thread)) {
    if (first[product.inner] != 0) break;
    const std::string& name = strips.emplace_back(thread.code().temporary("sums"));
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

Code::Body start_products(ThreadTile& thread, std::span<const Point> points,
                          std::span<Variable> sums, std::span<const std::string> fragments) {
  const TensorProduct& product = *thread.distribution().product;
  Code& code = thread.code();
  const std::vector<std::string> strips = gather_strips(thread, points, sums);
  std::optional<BoxedFactor> rows;
  if (fragments.empty()) rows.emplace(thread, product.left);
  const BoxedFactor columns(thread, product.right);
  const auto pin_sums = [&code, strips] {
    for (const std::string& strip : strips) code.line("pin({});", strip);
  };
  const bool starts_empty = !thread.step().accumulation.is_in_place &&
                            !thread.step().is_guarded() &&
                            as_real(thread.compute().reduction.components[0].initial) == 0.0;

  for (const std::string& name : fragments) code.line("pin({}.elements);", name);
  if (!starts_empty) pin_sums();
  code.line("begin_products();");
  const std::vector<Point> firsts = first_points(thread);
  for (std::size_t n = 0; n < firsts.size(); ++n) {
    code.line("wgmma_n{}_{}{}{}<{}{}>({}, {}, {});",
              4 * thread.layout().offsets(product.column).size(), to_string(product.left->type),
              rows ? "" : "_from_registers", starts_empty && n < strips.size() ? "_first" : "",
              rows ? fmt::format("{}, ", rows->is_transposed()) : "", columns.is_transposed(),
              strips[n % strips.size()], rows ? rows->at(firsts[n]) : fragments[n],
              columns.at(firsts[n]));
  }
  code.line("commit_products();");
  return pin_sums;
}

}  // namespace

Code::Body start_warpgroup_steps(ThreadTile& thread, std::span<const Point> points,
                                 std::span<Variable> sums, Elements elements) {
  return start_products(thread, points, sums, left_fragments(thread, elements));
}

LateProduct::LateProduct(Memory& memory, const ComputeStep& step) : memory_(memory), step_(step) {
  const ThreadTile thread(memory, step);
  if (!has_left_in_registers(thread)) return;
  fragments_.resize(first_points(thread).size());
  for (std::string& name : fragments_) name = memory.code().temporary("late");
  memory.code().line("Fragments {};", fmt::join(fragments_, ", "));
}

void LateProduct::prepare(const ComputeStep& step) {
  ThreadTile thread(memory_, step);
  thread.code().line("// {}, prepared.", step.compute->name);
  const std::vector<Point> points = thread.points(free_axes(thread.compute()));
  std::vector<State> states;
  states.reserve(points.size());
  for (const Point& point : points)
    states.push_back({thread.result_at(thread.compute().carry->previous[0], point)});
  emit_saves(thread, points, states);
  const std::vector<std::string> names = left_fragments(thread, Elements::as_operands);
  for (std::size_t n = 0; n < names.size(); ++n)
    thread.code().line("{} = {};", fragments_[n], names[n]);
}

void LateProduct::run(const Code::Body& meanwhile) {
  ThreadTile thread(memory_, step_);
  Code& code = thread.code();
  code.line("// {}, as the last trip prepared it.", step_.compute->name);
  const std::vector<Point> points = thread.points(free_axes(thread.compute()));
  const tile::Store& kept = thread.compute().carry->saves[0];
  std::vector<Variable> sums;
  sums.reserve(points.size());
  for (const Point& point : points)
    sums.push_back({code(thread.result_at(load_of(kept.buffer, f32, kept.position), point)), f32});
  const Code::Body pin = start_products(thread, points, sums, fragments_);
  meanwhile();
  pin();
  std::vector<State> states;
  states.reserve(sums.size());
  for (const Variable& sum : sums) states.push_back({code.get(sum)});
  emit_saves(thread, points, states);
}

}  // namespace kiln::cuda::codegen
