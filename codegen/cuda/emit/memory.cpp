#include "codegen/cuda/emit/memory.h"

#include <algorithm>

#include "codegen/cuda/emit/host_formulas.h"
#include "codegen/cuda/plan/vectors.h"
#include "graph/guards.h"
#include "ir/algebra/affine.h"
#include "support/fail.h"

namespace kiln::cuda::codegen {
namespace {

using Kind = Parameter::Kind;

// They must leave room for the arguments.
constexpr int kMostFormulas = 64;
constexpr std::size_t kMostParameters = 4096 / 8;
// How many of those a tensor map takes, with the most that its alignment can waste.
constexpr std::size_t kMapParameters = (kTensorMapBytes + 64) / 8;
// More products than this leave no registers for the addresses of their operands.
constexpr int kMostPinnedProducts = 2;
constexpr double kMostBlockThreads = 1024;
constexpr std::int64_t kSlotBytes = 8;

Expr key_of(std::span<const Expr> position) {
  return ir::make(Op::tuple, i64, {position.begin(), position.end()});
}

/// Whether a call may pass it by value. See Parameter::Kind::by_value.
bool is_scalar_input(const tile::Module& module, int number) {
  const ir::Program& program = *module.program;
  const int argument = module.buffers[number].argument;
  return module.buffers[number].space == tile::Space::argument && argument < program.input_count &&
         program.tensors[argument].shape.empty() &&
         std::ranges::count(program.outputs, argument, &ir::OutputInfo::in_place) == 0;
}

Expr swizzled(const Expr& row, const Expr& column, const Placement& placement, DType type,
              Code& code) {
  const std::int64_t width = placement.shape.back();
  const std::int64_t piece = kVectorBytes / static_cast<std::int64_t>(size_of(type));
  const auto [rows, step, pieces] = *placement.swizzle;
  const Expr turn = code.simplify(row / rows % (pieces / step) * step);
  const Expr number = code.simplify(column / piece % pieces);
  return row * width + code.simplify(column / (piece * pieces)) * (piece * pieces) +
         ir::make(Op::bit_xor, i64, {number, turn}) * piece + code.simplify(column % piece);
}

}  // namespace

Expr Memory::offset(int buffer, std::span<const Expr> position) {
  const Placement& placement = plan_.placements[buffer];
  const DType type = plan_.module.buffers[buffer].type;
  Expr offset = ir::integer(0);
  if (placement.swizzle) {
    for (std::size_t n = 0; n + 1 < position.size(); ++n)
      offset = offset * placement.shape[n] + position[n];
    offset = swizzled(offset, position.back(), placement, type, code_);
  } else {
    for (std::size_t n = 0; n < position.size(); ++n)
      offset = offset + position[n] * placement.strides[n];
  }
  if (!placement.pipeline) return offset;
  const Pipeline& pipeline = plan_.pipelines[*placement.pipeline];
  return offset + ir::index(pipeline.loop->index) % pipeline.stages *
                      (placement.stage_bytes / static_cast<std::int64_t>(size_of(type)));
}

Expr Memory::scalar(int number) {
  if (const auto known = scalars_.find(number); known != scalars_.end()) return known->second;
  const tile::Buffer& buffer = plan_.module.buffers[number];
  const std::string word = declare({Kind::argument, buffer.argument}, "u64", buffer.name + ".word");
  const std::string flags =
      declare({Kind::by_value, buffer.argument / kFlagsInWord}, "u64", "by_value");
  const std::string name = code_.identifier(buffer.name);
  preamble_ += fmt::format(
      "  const {0} {1} = {2} >> {3} & 1 ? bit_cast<{4}>({5}) : *reinterpret_cast<const "
      "{4}*>({5});\n",
      type_name(buffer.type), name, flags, buffer.argument % kFlagsInWord,
      stored_type_name(buffer.type), word);
  return scalars_[number] = code_.symbol(name, buffer.type);
}

Expr Memory::load(const Expr& load, int version) {
  const auto buffer = static_cast<int>(load->value);
  const Placement& placement = plan_.placements[buffer];
  const std::vector<Expr> position = position_of(load);
  if (placement.space == MemorySpace::registers)
    return code_.symbol(element(buffer, key_of(position)), load->type);
  if (is_scalar_input(plan_.module, buffer)) {
    const Expr zero = ir::make(Op::constant, load->type, {}, 0);
    return is_true(load[0]) ? scalar(buffer)
                            : ir::make(Op::where, load->type, {load[0], scalar(buffer), zero});
  }
  bool is_safe = placement.is_zero_filled;
  for (std::size_t n = 0; is_safe && !is_true(load[0]) && n < position.size(); ++n)
    is_safe = code_.facts().proves(graph::is_inside(position[n], ir::integer(placement.shape[n])));
  const bool changes = plan_.written.contains(plan_.storage_of(buffer));
  return ir::make(Op::load, load->type,
                  {is_safe ? ir::truth(true) : load[0], offset(buffer, position),
                   ir::integer(changes ? version : 0)},
                  buffer);
}

ir::Rewriter Memory::locator() {
  return ir::replacing(Op::load,
                       [this, version = ++versions_](const Expr& e) { return load(e, version); });
}

std::string Memory::element(int buffer, const Expr& position) {
  registers_[buffer].is_steady &=
      is_data_free(position) && position->last_index <= kThreadIndex && position->indices << 1 == 0;
  auto& numbers = registers_[buffer].numbers;
  const int number = numbers.try_emplace(position, static_cast<int>(numbers.size())).first->second;
  return fmt::format("{}[{}]", pointer(buffer), number);
}

Variable Memory::target(int buffer, std::span<const Expr> position, const tile::Compute& writer) {
  registers_[buffer].written[plan_.number_of(writer)].insert(key_of(position));
  return {element(buffer, key_of(position)), plan_.module.buffers[buffer].type};
}

// Every position must be the same all through the kernel, and every writer must write each. The
// threads of a scatter may meet.
std::set<int> Memory::spills() const {
  std::set<int> buffers;
  for (const auto& [buffer, registers] : registers_) {
    const auto writes_all = [&](const auto& entry) {
      return entry.second.size() == registers.numbers.size() &&
             !plan_.computes[entry.first]->scatters;
    };
    if (!registers.is_steady || !std::ranges::all_of(registers.written, writes_all))
      buffers.insert(buffer);
  }
  return buffers;
}

std::string Memory::allreduce_slot(int slot, DType type) {
  allreduce_slots_ = std::max(allreduce_slots_, slot + 1);
  return fmt::format("reinterpret_cast<{}*>(shared + {})", type_name(type),
                     slot * kSlotBytes * plan_.distributions.threads);
}

std::int64_t Memory::allreduce_bytes() const {
  return allreduce_slots_ * kSlotBytes * plan_.distributions.threads;
}

void Memory::barrier() {
  if (plan_.tma_pipelines.empty()) return code_.line("__syncthreads();");
  code_.line("meet_consumers<{}>();", plan_.distributions.threads);
}

std::string Memory::tensor_map(const TmaBox& box) {
  maps_.push_back(box.map);
  return declare({Kind::map, static_cast<int>(maps_.size()) - 1},
                 "const __grid_constant__ TensorMap",
                 plan_.module.buffers[box.source].name + ".map");
}

std::string Memory::current_stage(const TmaPipeline& pipeline, const TmaBox& box) {
  return fmt::format("{} + {}.slot * {}", pointer(box.buffer), pipeline.name, box.elements());
}

std::string Memory::declare(Parameter parameter, std::string_view type, std::string_view name) {
  for (std::size_t n = 0; n < parameters_.size(); ++n) {
    if (parameters_[n].kind == parameter.kind && parameters_[n].number == parameter.number)
      return types_and_names_[n].second;
  }
  if (parameters_.size() + maps_.size() * kMapParameters >= kMostParameters) {
    fail(ErrorCode::resource,
         "the CUDA kernel that computes {} needs more than the {} arguments, sizes and strides "
         "that one can take. Give sizes when compiling, or put a part of its work in_memory()",
         plan_.computes.back()->name, kMostParameters);
  }
  parameters_.push_back(parameter);
  return types_and_names_.emplace_back(type, code_.identifier(name)).second;
}

std::string Memory::parameter(const Expr& leaf) {
  const auto number = static_cast<int>(leaf->value);
  if (leaf->op == Op::stride)
    return declare({Kind::stride, number}, "i64", fmt::format("stride{}", number));
  return declare({Kind::size, number}, "i64", plan_.module.program->sizes[number].name);
}

std::optional<std::string> Memory::from_host(const Expr& formula, DType type) {
  const auto number = static_cast<int>(std::ranges::find(formulas_, formula) - formulas_.begin());
  if (number == kMostFormulas) return std::nullopt;
  if (number == std::ssize(formulas_)) formulas_.push_back(formula);
  std::string name;
  for (const Expr& size : graph::find_all(Op::size, {&formula, 1}))
    name += plan_.module.program->sizes[size->value].name;
  return declare({Kind::formula, number}, type_name(type), "of " + name);
}

std::string Memory::fault_flag() { return declare({Kind::fault}, "int*", "fault"); }

std::string Memory::pointer(int number) {
  const tile::Buffer& buffer = plan_.module.buffers[number];
  if (buffer.space != tile::Space::argument) {
    if (!names_.contains(number)) names_[number] = code_.identifier(buffer.name);
    return names_[number];
  }
  const int storage = plan_.storage_of(number);
  const bool changes = plan_.written.contains(storage);
  return declare({Kind::argument, buffer.argument},
                 fmt::format("{}{}*{}", changes ? "" : "const ", stored_type_name(buffer.type),
                             changes ? "" : " __restrict__"),
                 buffer.name);
}

// A pipeline's trips differ only in their stage, so the rest of an address is made once.
std::pair<std::string, Expr> Memory::start_of(int buffer, const Expr& offset) {
  const auto products = std::ranges::count_if(
      plan_.distributions.of, [](const Distribution& one) { return one.product.has_value(); });
  if (!plan_.placements[buffer].pipeline || products > kMostPinnedProducts)
    return {pointer(buffer), offset};
  ir::Affine own;
  for (const auto& [atom, factor] : ir::Affine(offset).terms) {
    if (atom->indices == ir::index(kThreadIndex)->indices && atom->last_index == kThreadIndex &&
        is_data_free(atom) && !contains(atom, Op::size))
      own.add(atom, factor);
  }
  const std::string_view type = stored_type_name(plan_.module.buffers[buffer].type);
  const std::string start =
      fmt::format("{} + {}", pointer(buffer), of_thread(own.expr()).text.within(Binding::tight));
  std::string& name = starts_[start];
  if (name.empty()) {
    name = code_.temporary("start");
    preamble_ += fmt::format("  {0}* const {1} = pinned<{0}>({2});\n", type, name, start);
  }
  return {name, offset - own.expr()};
}

// Arithmetic on the thread's number, as one C++ expression.
Operand Memory::of_thread(const Expr& formula) {
  if (formula->op == Op::index) return {{"int(threadIdx.x)"}, {0, kMostBlockThreads - 1}};
  std::unordered_map<Expr, ir::RoughRange> ranges;
  std::vector<Operand> operands;
  for (const Expr& operand : formula->operands)
    ranges[operand] = operands.emplace_back(of_thread(operand)).bounds;
  const ir::RoughRange range =
      bounds_of(formula, [&](const Expr& part) { return ranges.at(part); });
  return {operands.empty() ? literal(formula) : spell(formula, range, operands), range};
}

// Arithmetic on sizes, as one C++ expression.
std::string Memory::bytes(const Expr& formula) {
  if (formula->op == Op::constant) return literal(formula).within(Binding::tight);
  if (formula->op == Op::size) return parameter(formula);
  if (const auto name = is_host_formula(formula) ? from_host(formula, i32) : std::nullopt)
    return *name;
  std::vector<Operand> operands;
  for (const Expr& operand : formula->operands)
    operands.push_back({{bytes(operand)}, {-0x1p60, 0x1p60}});
  operands[0].text = {fmt::format("i64({})", operands[0].text.code)};
  return spell(formula, {-0x1p60, 0x1p60}, operands).within(Binding::tight);
}

std::string Memory::declaration(int number) {
  const tile::Buffer& buffer = plan_.module.buffers[number];
  const Placement& placement = plan_.placements[number];
  if (placement.space == MemorySpace::registers) {
    return fmt::format("{} {}[{}] = {{}};", type_name(buffer.type), names_[number],
                       registers_[number].numbers.size());
  }
  std::string start = placement.space == MemorySpace::shared ? "shared"
                      : buffer.space == tile::Space::constant
                          ? declare({Kind::constants, buffer.argument}, "u8*", "constant")
                          : declare({Kind::workspace}, "u8*", "workspace");
  if (placement.space == MemorySpace::scratch) {
    start += fmt::format(" + {} + i64(blockIdx.x) * {}", bytes(plan_.module.shared_bytes),
                         bytes(plan_.scratch_bytes));
  }
  const bool changes = plan_.written.contains(number);
  return fmt::format("{0}{1}* {2}{3} = reinterpret_cast<{1}*>({4} + {5});", changes ? "" : "const ",
                     stored_type_name(buffer.type), changes ? "" : "__restrict__ ", names_[number],
                     start, bytes(placement.offset));
}

std::string Memory::define_kernel() {
  std::string head =
      plan_.shared_bytes > 0 ? "  extern __shared__ __align__(128) u8 shared[];\n" : "";
  if (!plan_.tma_pipelines.empty())
    head = "  extern __shared__ __align__(1024) u8 swizzled[];\n  u8* const shared = swizzled;\n";
  for (const auto& [buffer, ignored] : names_) head += fmt::format("  {}\n", declaration(buffer));
  head += preamble_;
  std::string list;
  for (const auto& [type, parameter] : types_and_names_)
    list += fmt::format("{}\n    {} {}", list.empty() ? "" : ",", type, parameter);
  const LaunchShape& launch = plan_.launch;
  const std::string blocks =
      launch.blocks_per_sm > 0 ? fmt::format(", {}", launch.blocks_per_sm) : "";
  const std::string cluster =
      plan_.cluster ? fmt::format(" __cluster_dims__({})", plan_.cluster->blocks) : "";
  return fmt::format("\nextern \"C\" __global__ void __launch_bounds__({}{}){} {}({}) {{\n{}{}}}\n",
                     launch.threads, blocks, cluster, plan_.name, list, head, code_.text());
}

}  // namespace kiln::cuda::codegen
