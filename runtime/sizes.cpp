#include "runtime/sizes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dsl/ir_of.h"
#include "ir/held_values.h"
#include "ir/size_facts.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

/// Whether `expr` is a * size + b, where a and b do not depend on that size.
bool is_affine(const ir::Expr& expr, std::size_t size) {
  const auto depends = [&](const ir::Expr& part) {
    return std::ranges::count(sizes_in(part), size) != 0;
  };
  bool affine = true;
  ir::for_each_node(expr, [&](const ir::Expr& node) {
    switch (node->op) {
      case ir::Op::size:
      case ir::Op::neg:
      case ir::Op::add:
      case ir::Op::sub: break;
      case ir::Op::mul: affine = affine && !(depends(node[0]) && depends(node[1])); break;
      default: affine = affine && !depends(node);
    }
  });
  return affine;
}

std::string list_sizes(const ir::Program& program) {
  std::string names;
  for (const ir::SizeInfo& size : program.sizes) names += (names.empty() ? "" : ", ") + size.name;
  return names.empty() ? "it has none" : "it has " + names;
}

}  // namespace

SizeSolver::SizeSolver(const ir::Program& program)
    : program_(&program), values_(program.sizes.size()), sources_(program.sizes.size()) {}

void SizeSolver::give(const Sizes& sizes, std::string_view source) {
  for (const auto& [name, value] : sizes) {
    const auto found = std::ranges::find(program_->sizes, name, &ir::SizeInfo::name);
    if (found == program_->sizes.end()) {
      fail(ErrorCode::argument, "the program uses no size called '{}'; {}", name,
           list_sizes(*program_));
    }
    set(static_cast<std::size_t>(found - program_->sizes.begin()), value, {.phrase = source});
  }
}

void SizeSolver::give(const KnownSizes& sizes, std::string_view source) {
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    if (const auto value = sizes[size]) set(size, *value, {.phrase = source});
  }
}

void SizeSolver::observe(int tensor, const Dims& shape) {
  const ir::TensorInfo& info = program_->tensors[tensor];
  if (shape.size() != info.shape.size()) {
    fail(ErrorCode::argument, "{} has rank {}, but was given a buffer of shape {}", info.name,
         info.shape.size(), to_string(shape));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dimension dimension{tensor, static_cast<int>(axis), shape[axis]};
    if (info.shape[axis]->op == ir::Op::size) {
      set(static_cast<std::size_t>(info.shape[axis]->value), shape[axis], {.dimension = dimension});
    } else {
      computed_.push_back(dimension);
    }
  }
}

KnownSizes SizeSolver::known() {
  for (KnownSizes before; before != values_;) {
    before = values_;
    for (const Dimension& dimension : computed_) solve(dimension);
    solve_equalities();
  }
  verify_facts();
  for (const Dimension& dimension : computed_) {
    if (unknowns(dimension).empty()) verify(dimension);
  }
  return values_;
}

std::vector<std::int64_t> SizeSolver::finish(const ir::Preconditions& preconditions) {
  known();
  for (std::size_t size = 0; size < values_.size(); ++size) {
    const auto declared = program_->sizes[size].declared;
    if (values_[size] || !declared) continue;
    set(size, *declared, {.phrase = "by its declaration"});
    solve_equalities();
  }
  known();
  for (std::size_t size = 0; size < values_.size(); ++size) {
    if (values_[size]) continue;
    fail(ErrorCode::argument,
         "size {} has no value: no argument's shape settles it, so give it one or declare one",
         program_->sizes[size].name);
  }
  std::vector<std::int64_t> sizes = values_or(values_, 0);
  preconditions.check(sizes);
  return sizes;
}

void SizeSolver::set(std::size_t size, std::int64_t value, const Source& source) {
  const std::string& name = program_->sizes[size].name;
  if (const KilnSizeVerdict verdict = kiln_check_size(static_cast<std::int64_t>(size), value);
      verdict.problem != KILN_SIZES_FIT) {
    fail(static_cast<ErrorCode>(kiln_size_error_code(verdict)),
         "size {} is {} {}, but a size must be from 0 to {}", name, value, describe(source),
         ir::kMaxExtent);
  }
  std::optional<std::int64_t>& slot = values_[size];
  if (!slot) {
    slot = value;
    sources_[size] = source;
  } else if (*slot != value) {
    fail(ErrorCode::argument, "size {} is {} {}, but {} {}", name, *slot, describe(sources_[size]),
         value, describe(source));
  }
}

void SizeSolver::solve(const Dimension& dimension) {
  const std::vector<std::size_t> open = unknowns(dimension);
  if (open.size() != 1 || !is_affine(expression(dimension), open[0])) return;
  std::vector<std::int64_t> trial = values_or(values_, 0);
  const std::int64_t offset = ir::evaluate_size(expression(dimension), trial);
  trial[open[0]] = 1;
  const std::int64_t next = ir::evaluate_size(expression(dimension), trial);
  constexpr std::int64_t kSafe = std::int64_t{1} << 60;
  if (std::min(offset, next) < -kSafe || std::max(offset, next) > kSafe) return;

  const std::int64_t slope = next - offset;
  // Every value that makes an extent negative makes it empty, so emptiness may not tell which.
  if (slope == 0 || (dimension.extent == 0 && (slope < 0 || offset < 0))) return;
  const std::int64_t value = (dimension.extent - offset) / slope;
  if (value < 0 || (value * slope) + offset != dimension.extent) {
    fail(ErrorCode::argument, "dimension {} of {} is {}, which no value of size {} gives",
         dimension.axis, program_->tensors[dimension.tensor].name, dimension.extent,
         program_->sizes[open[0]].name);
  }
  set(open[0], value, {.dimension = dimension});
}

void SizeSolver::verify(const Dimension& dimension) const {
  const std::vector<std::int64_t> sizes = values_or(values_, 0);
  const std::int64_t wanted =
      std::max<std::int64_t>(ir::evaluate_size(expression(dimension), sizes), 0);
  if (wanted == dimension.extent) return;
  std::string reasons;
  for (const std::size_t size : sizes_in(expression(dimension))) {
    reasons += fmt::format("{} {} is {} {}", reasons.empty() ? ", since" : " and",
                           program_->sizes[size].name, sizes[size], describe(sources_[size]));
  }
  fail(ErrorCode::argument, "dimension {} of {} is {}, but must be {}{}", dimension.axis,
       program_->tensors[dimension.tensor].name, dimension.extent, wanted, reasons);
}

// An equality with one unknown size settles it, if only one value fits.
void SizeSolver::solve_equalities() {
  for (bool changed = true; std::exchange(changed, false) && !all_known(values_);) {
    for (const ir::SizeFact& fact : program_->facts) {
      if (fact.condition->op != ir::Op::equal) continue;
      std::vector<std::size_t> open = sizes_in(fact.condition);
      std::erase_if(open, [&](std::size_t size) { return values_[size].has_value(); });
      if (open.size() != 1) continue;
      ir::SizeRanges ranges = ir::ranges_of(values_);
      if (narrow(ranges, std::span(&fact, 1)) != nullptr) refuse(fact, false);
      if (!ranges[open[0]].is_single()) continue;
      set(open[0], ranges[open[0]].least, {.fact = &fact});
      changed = true;
    }
  }
}

// Each by itself first, so that the error names one that the known sizes break.
void SizeSolver::verify_facts() const {
  if (program_->facts.empty()) return;
  ir::SizeRanges ranges = ir::ranges_of(values_);
  for (const ir::SizeFact& fact : program_->facts) {
    ir::SizeRanges own = ranges;
    if (narrow(own, std::span(&fact, 1)) != nullptr) refuse(fact, false);
  }
  if (all_known(values_)) return;
  if (const ir::SizeFact* fact = narrow(ranges, program_->facts)) refuse(*fact, true);
}

void SizeSolver::refuse(const ir::SizeFact& fact, bool with_others) const {
  std::vector<std::size_t> sizes = sizes_in(fact.condition);
  if (with_others) {
    sizes.resize(values_.size());
    std::iota(sizes.begin(), sizes.end(), 0);
  }
  std::string reasons;
  for (const std::size_t size : sizes) {
    if (!values_[size]) continue;
    reasons += fmt::format("{} {} is {} {}", reasons.empty() ? "" : " and",
                           program_->sizes[size].name, *values_[size], describe(sources_[size]));
  }
  const bool is_open = std::ranges::any_of(sizes, [&](std::size_t n) { return !values_[n]; });
  fail(ErrorCode::argument, "{}, {}{}", to_text(fact, program_->sizes),
       with_others ? "which cannot hold beside its other facts if"
       : is_open   ? "which cannot hold if"
                   : "but",
       reasons);
}

const ir::Expr& SizeSolver::expression(const Dimension& dimension) const {
  return program_->tensors[dimension.tensor].shape[dimension.axis];
}

std::vector<std::size_t> SizeSolver::unknowns(const Dimension& dimension) const {
  std::vector<std::size_t> sizes = sizes_in(expression(dimension));
  std::erase_if(sizes, [&](std::size_t size) { return values_[size].has_value(); });
  return sizes;
}

std::string SizeSolver::describe(const Source& source) const {
  if (!source.phrase.empty()) return std::string(source.phrase);
  if (source.fact != nullptr)
    return "by the fact " + ir::size_text(source.fact->condition, program_->sizes);
  return fmt::format("by dimension {} of {}", source.dimension.axis,
                     program_->tensors[source.dimension.tensor].name);
}

bool all_known(const KnownSizes& sizes) {
  return std::ranges::all_of(sizes, [](const auto& size) { return size.has_value(); });
}

std::vector<std::int64_t> values_or(const KnownSizes& sizes, std::int64_t otherwise) {
  std::vector<std::int64_t> values;
  values.reserve(sizes.size());
  for (const auto& size : sizes) values.push_back(size.value_or(otherwise));
  return values;
}

Dims shape_of(const ir::Program& program, int tensor, std::span<const std::int64_t> sizes) {
  std::vector<std::int64_t> shape;
  for (const ir::Expr& extent : program.tensors[tensor].shape) {
    shape.push_back(std::max<std::int64_t>(ir::evaluate_size(extent, sizes), 0));
  }
  return shape;
}

Sizes named_sizes(const ir::Program& program, std::span<const std::int64_t> sizes) {
  Sizes named;
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    named.emplace_back(program.sizes[size].name, sizes[size]);
  }
  return named;
}

std::string to_text(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) {
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name, value);
  }
  return text;
}

Sizes infer_sizes(const Program& program, Buffers inputs, const Sizes& given) {
  const auto ir = ir::ir_of(program);
  expect(inputs.span().empty() || std::ssize(inputs.span()) == ir::given_input_count(*ir),
         "sizes are inferred from some of the inputs");
  SizeSolver solver(*ir);
  for (int tensor = 0; const Buffer& input : inputs.span()) solver.observe(tensor++, input.shape());
  solver.give(given, "as given");
  return named_sizes(*ir, solver.finish());
}

}  // namespace kiln::runtime
