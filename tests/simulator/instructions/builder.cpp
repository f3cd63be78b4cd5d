#include "tests/simulator/instructions/builder.h"

#include <fmt/core.h>

#include "tests/simulator/instructions/decoder.h"
#include "tests/simulator/machine/cluster.h"
#include "tests/simulator/machine/numbers.h"

namespace simulator {
namespace {

using ptx::Statement;

constexpr Word kSharedGap = 1024;

using BlockValue = Word (*)(const Block&, int axis);

// Those that are the same in all of a block's threads, and have an x, a y and a z.
BlockValue vector_register(std::string_view stem) {
  static const std::map<std::string_view, BlockValue> kRegisters = {
      {"%ntid", [](const Block& block, int axis) { return block.launch.block.sizes[axis]; }},
      {"%ctaid", [](const Block& block, int axis) { return block.coordinate(axis); }},
      {"%nctaid", [](const Block& block, int axis) { return block.launch.grid.sizes[axis]; }},
      {"%cluster_ctaid",
       [](const Block& block, int axis) {
         return block.launch.cluster().coordinate(block.rank, axis);
       }},
      {"%cluster_nctaid",
       [](const Block& block, int axis) { return block.launch.cluster().sizes[axis]; }},
      {"%clusterid",
       [](const Block& block, int axis) {
         return block.launch.clusters().coordinate(block.cluster.position, axis);
       }},
      {"%nclusterid",
       [](const Block& block, int axis) { return block.launch.clusters().sizes[axis]; }},
  };
  const auto found = kRegisters.find(stem);
  return found == kRegisters.end() ? nullptr : found->second;
}

Special special_register(const std::string& name) {
  const auto of_lane = [](auto value) { return Special{.value = value}; };
  const auto of_warp = [](auto value) {
    return Special{.value = [=](const Warp& warp, int) { return value(warp); }, .uniform = true};
  };
  const std::string stem = name.substr(0, name.find('.'));
  const int axis = name.back() - 'x';
  if (name.size() == stem.size() + 2 && axis >= 0 && axis < 3) {
    if (stem == "%tid") {
      return of_lane([=](const Warp& warp, int lane) {
        return warp.block->launch.block.coordinate(warp.index * kWarpSize + lane, axis);
      });
    }
    if (const BlockValue value = vector_register(stem)) {
      return of_warp([=](const Warp& warp) { return value(*warp.block, axis); });
    }
  }
  if (name == "%cluster_ctarank") return of_warp([](const Warp& warp) { return warp.block->rank; });
  if (name == "%cluster_nctarank") {
    return of_warp([](const Warp& warp) { return warp.block->cluster.blocks.size(); });
  }
  if (name == "%is_explicit_cluster") {
    return of_warp([](const Warp& warp) { return warp.block->program.cluster.has_value(); });
  }
  if (name == "%dynamic_smem_size") {
    return of_warp([](const Warp& warp) { return warp.block->launch.dynamic_shared_bytes; });
  }
  if (name == "WARP_SZ") return of_warp([](const Warp&) { return kWarpSize; });
  if (name == "%warpid") return of_warp([](const Warp& warp) { return warp.index; });
  if (name == "%laneid") return of_lane([](const Warp&, int lane) { return lane; });
  if (name == "%lanemask_eq") return of_lane([](const Warp&, int lane) { return only(lane); });
  if (name == "%lanemask_lt") return of_lane([](const Warp&, int lane) { return low_bits(lane); });
  if (name == "%lanemask_le")
    return of_lane([](const Warp&, int lane) { return low_bits(lane + 1); });
  if (name == "%lanemask_ge") return of_lane([](const Warp&, int lane) { return ~low_bits(lane); });
  if (name == "%lanemask_gt")
    return of_lane([](const Warp&, int lane) { return ~low_bits(lane + 1); });
  return {};
}

// What ptxas gives each thread of a kernel that has setmaxnreg, or 0 if nothing bounds it.
int registers_at_launch(const ptx::Function& kernel) {
  constexpr Word kProcessorRegisters = 65536;
  if (kernel.most_registers) return static_cast<int>(round_up(kernel.most_registers, 8));
  const Word threads = std::max(kernel.most_threads, kernel.required_threads);
  if (!threads) return 0;
  const Word resident = round_up(round_up(threads, kWarpSize) * kernel.least_blocks, 128);
  return static_cast<int>(std::min<Word>(kProcessorRegisters / resident / 8 * 8, 256));
}

// The post-order of a walk backwards from the exits puts each instruction below those that
// post-dominate it.
void rank(std::vector<Instruction>& code) {
  const int end = static_cast<int>(code.size());
  std::vector<std::vector<int>> predecessors(end + 1);
  for (int i = 0; i < end; ++i) {
    if (code[i].flow == Instruction::kNext || code[i].guard) predecessors[i + 1].push_back(i);
    if (code[i].flow == Instruction::kExit) predecessors[end].push_back(i);
    for (int target : code[i].targets) predecessors[target].push_back(i);
  }
  std::vector<bool> seen(end);
  std::vector<int> stack = {end};
  int next_rank = 1;
  while (stack.size() > 1 || !predecessors[end].empty()) {
    std::vector<int>& unvisited = predecessors[stack.back()];
    if (unvisited.empty()) {
      code[stack.back()].rank = next_rank++;
      stack.pop_back();
      continue;
    }
    const int next = unvisited.back();
    unvisited.pop_back();
    if (!seen[next]) stack.push_back(next);
    seen[next] = true;
  }
}

}  // namespace

Word literal_bits(const ptx::Operand& literal, ptx::Type type) {
  const bool converts = literal.kind == ptx::Operand::kDouble && type.is_float();
  const Word bits = converts ? narrow(as_double(literal.value), type) : literal.value;
  return type == ptx::kPredicate ? bits != 0 : bits & low_bits(type.bits * type.elements);
}

Program Builder::build(const ptx::Module& module, const ptx::Function& kernel,
                       const Globals& globals) {
  Builder builder(module, globals);
  builder.kernel(kernel);
  return std::move(builder.program);
}

void Builder::kernel(const ptx::Function& function) {
  program.name = function.name;
  program.required_threads = function.required_threads;
  program.most_threads = function.most_threads ? function.most_threads : kMostThreads;
  program.cluster = function.cluster;
  if (function.needs_cluster && !function.cluster) {
    fail("a cluster whose shape comes with the launch is not simulated");
  }
  program.register_limit = registers_at_launch(function);
  carry_ = fresh(1);
  dynamic_shared_ = fresh(64);

  Scope& scope = scopes_.emplace_back();
  for (const ptx::Variable& parameter : function.parameters) {
    const Word start = round_up(program.parameter_bytes, parameter.alignment);
    program.parameters.push_back({start, parameter.bytes()});
    program.parameter_bytes = start + parameter.bytes();
    scope.names[parameter.name] = constant(window(Space::kParameter) + start);
  }
  block(function.body);
  program.instructions.push_back({.flow = Instruction::kExit, .line = line_, .spelling = "ret"});

  // On a GPU, dynamic memory follows the static arrays, so it is aligned no better than that.
  // ptxas counts the padding between them as static.
  if (dynamic_alignment_) {
    program.static_shared_bytes =
        round_up(program.static_shared_bytes, std::max<Word>(dynamic_alignment_, 16));
  }
  program.dynamic_shared_start =
      round_up(shared_top_ + kSharedGap, kSharedGap) + program.static_shared_bytes % kSharedGap;
  program.constants.push_back({dynamic_shared_, program.dynamic_shared_start});
  for (Instruction& instruction : program.instructions) {
    for (int& target : instruction.targets) target = labels_[target];
  }
  rank(program.instructions);
}

Register Builder::fresh(int bits) { return {program.registers++, low_bits(bits)}; }

Register Builder::constant(Word value) {
  const auto [found, is_new] = constants_.try_emplace(value);
  if (is_new) program.constants.push_back({found->second = fresh(64), value});
  return found->second;
}

Register Builder::declare(const ptx::Variable& variable) {
  if (variable.space == "reg") return fresh(variable.type.bits * variable.type.elements);
  if (variable.space == "shared") {
    if (variable.count == 0) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
      return dynamic_shared_;
    }
    // Aligned as declared and no better, so that code which assumes more faults.
    const Word start =
        round_up(shared_top_ + kSharedGap, kSharedGap) + variable.alignment % kSharedGap;
    program.shared_arrays.push_back({{start, variable.bytes()}, variable.name});
    program.static_shared_bytes =
        round_up(program.static_shared_bytes, variable.alignment) + variable.bytes();
    shared_top_ = start + variable.bytes();
    return constant(start);
  }
  if (variable.space != "local" && variable.space != "param") {
    fail(fmt::format("{} memory cannot be declared in a function", variable.space));
  }
  const Word start = round_up(local_top_, variable.alignment);
  local_top_ = start + variable.bytes();
  program.local_bytes = std::max(program.local_bytes, local_top_);
  return constant(window(Space::kLocal) + start);
}

Register Builder::module_level(const std::string& name) {
  if (globals_.contains(name)) return constant(globals_.at(name));
  const auto variable = std::ranges::find(module_.variables, name, &ptx::Variable::name);
  if (variable != module_.variables.end()) return declare(*variable);
  Special special = special_register(name);
  if (!special.value) fail("unknown name " + name);
  special.where = fresh(32);
  program.specials.push_back(std::move(special));
  return program.specials.back().where;
}

Register Builder::named(const std::string& name) {
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      return found->second;
    }
    const auto family = scope->numbered.find(stem);
    if (family != scope->numbered.end() && stem != name &&
        std::strtoull(&name[stem.size()], nullptr, 10) < family->second->numbered) {
      return scope->names[name] = declare(*family->second);
    }
  }
  if (!module_names_.contains(name)) module_names_.emplace(name, module_level(name));
  return module_names_.at(name);
}

int Builder::new_label() {
  labels_.push_back(0);
  return static_cast<int>(labels_.size()) - 1;
}

void Builder::place(int label) { labels_[label] = static_cast<int>(program.instructions.size()); }

const std::vector<int>& Builder::labels_named(const std::string& name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (scope->labels.contains(name)) return scope->labels.at(name);
  }
  fail("unknown label " + name);
}

void Builder::block(const std::vector<Statement>& body) {
  const Word outer_local_top = local_top_;
  Scope& scope = scopes_.emplace_back();
  for (const Statement& statement : body) {
    if (statement.kind == Statement::kLabel) scope.labels[statement.name] = {new_label()};
  }
  for (const Statement& statement : body) {
    line_ = statement.line;
    const ptx::Variable& variable = statement.variable;
    switch (statement.kind) {
      case Statement::kInstruction: instruction(statement); break;
      case Statement::kBlock: block(statement.body); break;
      case Statement::kLabel: place(scope.labels[statement.name][0]); break;
      case Statement::kTargets:
        for (const ptx::Operand& target : statement.operands) {
          const int label = labels_named(target.name)[0];
          scope.labels[statement.name].push_back(label);
        }
        break;
      case Statement::kVariable:
        if (variable.numbered) scope.numbered[variable.name] = &variable;
        if (!variable.numbered) scope.names[variable.name] = declare(variable);
        break;
    }
  }
  scopes_.pop_back();
  local_top_ = outer_local_top;
}

void Builder::continue_statement() {
  program.instructions.push_back({.line = last().line,
                                  .guard = last().guard,
                                  .guard_negated = last().guard_negated,
                                  .spelling = last().spelling});
}

void Builder::instruction(const Statement& statement) {
  program.instructions.push_back({.line = line_, .spelling = statement.name});
  if (statement.guard) {
    last().guard = named(statement.guard->name);
    last().guard_negated = statement.guard->negated;
  }
  if (!control(statement)) decode(*this, statement);
}

bool Builder::control(const Statement& statement) {
  std::string_view opcode = statement.name;
  if (opcode.ends_with(".uni")) opcode.remove_suffix(4);
  const std::vector<ptx::Operand>& operands = statement.operands;
  if (opcode == "exit" || (opcode == "ret" && calls_.empty())) {
    last().flow = Instruction::kExit;
  } else if (opcode == "ret") {
    last().flow = Instruction::kBranch;
    last().targets = {calls_.back().return_label};
  } else if ((opcode == "bra" && operands.size() == 1) ||
             (opcode == "brx.idx" && operands.size() == 2)) {
    last().flow = Instruction::kBranch;
    last().targets = labels_named(operands.back().name);
    if (operands.size() == 2) last().selector = named(operands[0].name);
  } else if (opcode == "call") {
    call(statement);
  } else {
    return false;
  }
  return true;
}

// The callee is decoded in place, with its parameters as other names for the caller's arguments.
void Builder::call(const Statement& statement) {
  const std::vector<ptx::Operand>& operands = statement.operands;
  const auto name = std::ranges::find(operands, ptx::Operand::kName, &ptx::Operand::kind);
  if (name == operands.end()) fail("a call names no function");
  const auto callee = std::ranges::find(module_.functions, name->name, &ptx::Function::name);
  if (callee == module_.functions.end()) fail(name->name + " has no body in this module");
  if (std::ranges::count(calls_, &*callee, &Call::function)) fail("recursion is not simulated");

  std::deque<Scope> others(1);
  const auto bind = [&](const std::vector<ptx::Variable>& formals, const ptx::Operand* actuals) {
    if (formals.size() != (actuals ? actuals->items.size() : 0)) {
      fail("a call's arguments do not match " + callee->name);
    }
    for (size_t i = 0; i < formals.size(); ++i) {
      if (formals[i].space != "param") fail("arguments in registers are not simulated");
      others[0].names[formals[i].name] = named(actuals->items[i].name);
    }
  };
  bind(callee->results, name == operands.begin() ? nullptr : &operands.front());
  bind(callee->parameters, name + 1 == operands.end() ? nullptr : &name[1]);

  calls_.push_back({&*callee, new_label()});
  if (last().guard) {
    last().flow = Instruction::kBranch;
    last().guard_negated = !last().guard_negated;
    last().targets = {calls_.back().return_label};
  }
  scopes_.swap(others);
  block(callee->body);
  scopes_.swap(others);
  place(calls_.back().return_label);
  calls_.pop_back();
}

}  // namespace simulator
