#include "codegen/cuda/emit/code.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "codegen/cuda/emit/host_formulas.h"
#include "codegen/cuda/emit/quotients.h"
#include "codegen/cuda/plan/vectors.h"
#include "ir/philox.h"
#include "ir/program.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

// A longer expression gets a name, even if it is used only once.
constexpr std::size_t kLongest = 60;

// If its place in its block is known, its counter becomes that of the block's first number, and
// its `value` one more than the place. NVRTC then sees that neighbours compute the same block.
Expr from_block_start(const Expr& random) {
  const int count = ir::numbers_in_block(random->type);
  const auto [base, step] = split_constant(random[1]);
  if (alignment(base) < count) return random;
  const std::int64_t place = step & (count - 1);
  return ir::make(Op::random_bits, random->type, {random[0], random[1] - place, random[2]},
                  place + 1);
}

}  // namespace

Code::Code(Environment& environment) : environment_(environment) {
  scopes_.emplace_back(ir::Facts());
}

std::string Code::temporary(std::string_view stem) {
  return fmt::format("{}{}", stem, temporaries_++);
}

// No keyword, macro or function of CUDA's has a letter first and an underscore in these places.
std::string Code::identifier(std::string_view name) {
  std::string stem;
  for (const unsigned char letter : name) {
    const bool is_plain = letter < 128 && std::isalnum(letter) != 0;
    if (stem.empty() && (!is_plain || std::isdigit(letter) != 0)) stem += 'n';
    if (is_plain || stem.back() != '_') stem += is_plain ? static_cast<char>(letter) : '_';
  }
  if (stem.empty() || stem.back() != '_') stem += stem.empty() ? "n_" : "_";
  std::string unique = stem;
  for (int n = 2; !identifiers_.insert(unique).second; ++n) unique = fmt::format("{}{}_", stem, n);
  return unique;
}

void Code::scoped(const Body& body) {
  scopes_.emplace_back(facts());
  body();
  scopes_.pop_back();
}

void Code::block(std::string_view header, const Body& body) {
  line("{} {{", header);
  scoped(body);
  line("}}");
}

void Code::when(const Expr& condition, const Body& body) { branch(condition, body, {}); }

void Code::scope(const Expr& condition, const Body& body) {
  if (is_true(condition)) return scoped(body);
  when(condition, body);
}

void Code::branch(const Expr& condition, const Body& body, const Body& otherwise) {
  if (condition->op == Op::constant) {
    if (const Body& taken = is_true(condition) ? body : otherwise) taken();
    return;
  }
  line("if ({}) {{", (*this)(condition));
  scoped(body);
  if (otherwise) {
    line("}} else {{");
    scoped(otherwise);
  }
  line("}}");
}

double Code::greatest_below(const Expr& limit) {
  const auto proved = static_cast<double>(facts().upper(limit).value_or(ir::kMaxExtent));
  return std::max(std::min(proved, bounds(limit).high) - 1, 0.0);
}

void Code::bind(int index, std::string name, const Expr& limit) {
  Scope& scope = scopes_.back();
  scope.bounds[ir::index(index)] = {0, greatest_below(limit)};
  scope.values[ir::index(index)] = {std::move(name)};
  scope.facts.assume(index, {ir::integer(0), limit});
}

void Code::define(std::string_view name, int index, std::string_view value, const Expr& limit) {
  const std::string counter = identifier(name);
  bind(index, counter, limit);
  line("const {} {} = {};", type_of(ir::index(index)), counter, value);
}

void Code::loop(std::string_view name, int index, const ir::Range& range, const Expr& limit,
                const Body& body) {
  const std::string counter = identifier(name);
  const std::string begin = (*this)(range.begin);
  const Text end = named(range.end, {(*this)(range.end), Binding::loose});
  const bool is_short = ir::RoughRange{0, greatest_below(limit) + 1}.fits(i32);
  // What is worth unrolling has been written out.
  line("#pragma unroll 1");
  block(fmt::format("for ({0} {1} = {2}; {1} < {3}; ++{1})", is_short ? "int" : "i64", counter,
                    begin, end.code),
        [&] {
          bind(index, counter, limit);
          body();
        });
}

ir::RoughRange Code::bounds(const Expr& expr) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto known = scope->bounds.find(expr); known != scope->bounds.end())
      return known->second;
  }
  const ir::RoughRange range = bounds_of(expr, [&](const Expr& part) { return bounds(part); });
  return scopes_.back().bounds[expr] = range;
}

std::string_view Code::type_of(const Expr& expr) {
  return expr->type == i64 && bounds(expr).fits(i32) ? "int" : type_name(expr->type);
}

Expr Code::symbol(std::string text, DType type) {
  symbols_.push_back(std::move(text));
  // Negative numbers keep these apart from a reduction's own accumulators.
  return ir::make(Op::accumulator, type, {}, -std::ssize(symbols_));
}

std::vector<Expr> Code::hold(std::span<const Expr> exprs) {
  const std::vector<std::string> texts = (*this)(exprs);
  std::vector<Expr> held(exprs.begin(), exprs.end());
  for (std::size_t n = 0; n < held.size(); ++n) {
    if (held[n]->op == Op::constant) continue;
    held[n] = symbol(temporary("t"), held[n]->type);
    line("const {} {} = {};", type_name(held[n]->type), symbols_.back(), texts[n]);
  }
  return held;
}

Variable Code::variable(std::string_view stem, const Expr& initial) {
  const std::string value = (*this)(initial);
  Variable variable{temporary(stem), initial->type};
  line("{} {} = {};", type_name(variable.type), variable.name, value);
  return variable;
}

void Code::set(std::span<const Variable> variables, std::span<const Expr> values) {
  const std::vector<std::string> texts = (*this)(values);
  for (std::size_t n = 0; n < texts.size(); ++n) {
    if (variables[n].name != texts[n]) line("{} = {};", variables[n].name, texts[n]);
  }
}

const Text* Code::find(const Expr& expr) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto known = scope->values.find(expr); known != scope->values.end())
      return &known->second;
  }
  return nullptr;
}

int Code::survey(const Expr& expr, std::vector<Expr>& loads) {
  if (++uses_[expr] > 1 || find(expr) != nullptr) return quotient_depths_[expr];
  int depth = 0;
  for (const Expr& operand : expr->operands) depth = std::max(depth, survey(operand, loads));
  if (expr->op == Op::load) loads.push_back(expr);
  if (expr->op == Op::div && expr->type == f32) {
    if (depth == std::ssize(quotients_)) quotients_.emplace_back();
    quotients_[depth++].push_back(expr);
  }
  return quotient_depths_[expr] = depth;
}

void Code::divide_together(std::span<const Expr> quotients) {
  std::vector<Expr> left(quotients.begin(), quotients.end());
  std::erase_if(left, [&](const Expr& quotient) { return find(quotient) != nullptr; });
  if (left.empty() || (left.size() == 1 && left[0][1]->op != Op::constant)) return;
  const auto name_of = [&](const Expr& operand) { return named(operand, evaluate(operand)).code; };
  std::vector<Quotient> operands;
  operands.reserve(left.size());
  for (const Expr& quotient : left)
    operands.push_back(
        {name_of(quotient[0]), name_of(quotient[1]), quotient[1]->op == Op::constant});
  const std::vector<std::string> names = emit_quotients(*this, operands);
  for (std::size_t n = 0; n < left.size(); ++n) scopes_.back().values[left[n]] = {names[n]};
}

void Code::plan_loads(std::span<const Expr> loads) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Expr>> by_buffer;
  for (const Expr& load : loads) by_buffer[{load->value, load[2]->value}].push_back(load);
  for (const auto& [buffer, group] : by_buffer) {
    std::vector<Access> accesses;
    for (const Expr& load : group) accesses.push_back({load[1], load[0]});
    for (const Run& run : find_runs(accesses, group[0]->type)) {
      VectorLoad vector{{}, run.is_whole};
      for (const std::size_t member : run.members) vector.loads.push_back(group[member]);
      for (const Expr& load : vector.loads) vectors_[load] = vector;
    }
  }
}

std::vector<std::string> Code::operator()(std::span<const Expr> exprs) {
  uses_.clear();
  vectors_.clear();
  quotients_.clear();
  quotient_depths_.clear();
  std::vector<Expr> loads;
  for (const Expr& expr : exprs) survey(expr, loads);
  plan_loads(loads);
  for (const Expr& load : loads) evaluate(load);
  for (const std::vector<Expr>& quotients : quotients_) divide_together(quotients);
  std::vector<std::string> texts;
  texts.reserve(exprs.size());
  for (const Expr& expr : exprs) texts.push_back(evaluate(expr).code);
  return texts;
}

std::string Code::address(int buffer, const Expr& offset) {
  const Expr base = split_constant(environment_.start_of(buffer, offset).second).first;
  named(base, {(*this)(base)});
  return locate(buffer, offset);
}

std::string Code::locate(int buffer, const Expr& offset) {
  auto [place, rest] = environment_.start_of(buffer, offset);
  const auto [base, step] = split_constant(rest);
  if (base->op != Op::constant) place += " + " + named(base, evaluate(base)).code;
  return step == 0 ? place : fmt::format("{} {} {}", place, step < 0 ? '-' : '+', std::abs(step));
}

Text Code::named(const Expr& expr, const Text& text) {
  if (const Text* known = find(expr)) return *known;
  if (expr->operands.empty()) return {text.code};
  const std::string name = temporary("t");
  line("const {} {} = {};", type_of(expr), name, text.code);
  return scopes_.back().values[expr] = {name};
}

Text Code::evaluate(const Expr& expr) {
  if (const Text* known = find(expr)) return *known;
  switch (expr->op) {
    case Op::constant: return literal(expr);
    case Op::size:
    case Op::stride: return {environment_.parameter(expr)};
    case Op::accumulator: return {symbols_.at(-expr->value - 1)};
    case Op::load: return load(expr);
    case Op::require: {
      const Text holds = named(expr, evaluate(expr[0]));
      line("if ({} && !{}) *{} = {};", evaluate(expr[1]).within(Binding::sum), holds.code,
           environment_.fault_flag(), expr->value + 1);
      return holds;
    }
    default: break;
  }
  expect(is_elementwise(expr->op), "an expression cannot be evaluated");
  if (is_host_formula(expr) && bounds(expr).fits(i32)) {
    if (const auto name = environment_.from_host(expr, i32)) return {*name};
  }
  const Text text = operation(expr);
  return uses_[expr] > 1 || text.code.size() > kLongest ? named(expr, text) : text;
}

// A GPU has no instruction that divides integers, and takes some twenty for it.
std::optional<Text> Code::by_reciprocal(const Expr& division) {
  if ((division->op != Op::div && division->op != Op::mod) || division->type != i64 ||
      !bounds(division).fits(i32))
    return std::nullopt;
  const std::optional<Reciprocal> reciprocal = reciprocal_of(division[1], bounds(division[0]));
  if (!reciprocal) return std::nullopt;
  const bool is_short =
      std::ldexp(1, reciprocal->shift) / ir::rough_range(division[1]).low < 0x1p31;
  const auto factor = environment_.from_host(reciprocal->factor, is_short ? i32 : i64);
  if (!factor) return std::nullopt;
  const std::string dividend = named(division[0], evaluate(division[0])).within(Binding::tight);
  const std::string quotient =
      fmt::format("int(u64(unsigned({})) * {}({}) >> {})", dividend, is_short ? "unsigned" : "u64",
                  *factor, reciprocal->shift);
  if (division->op == Op::div) return Text{quotient};
  return Text{
      fmt::format("{} - {} * {}", dividend, quotient, evaluate(division[1]).within(Binding::tight)),
      Binding::sum};
}

Text Code::operation(const Expr& expr) {
  if (std::optional<Text> text = by_reciprocal(expr)) return *text;
  // The normal form of a sum has no subtraction, but a reader expects it.
  const bool subtracts = expr->op == Op::add && expr[1]->op == Op::mul && expr->type == i64 &&
                         bounds(expr[1]).fits(i64) && as_integer(expr[1][1]).value_or(0) < 0;
  Expr node = subtracts ? ir::make(Op::sub, i64, {expr[0], expr[1] * -1}) : expr;
  if (expr->op == Op::random_bits) node = from_block_start(expr);
  std::vector<Operand> operands;
  for (const Expr& operand : node->operands)
    operands.push_back({evaluate(operand), bounds(operand)});
  return spell(node, bounds(expr), operands);
}

Text Code::load(const Expr& expr) {
  const VectorLoad vector = vectors_.at(expr);
  const Expr& first = vector.loads[0];
  std::vector<std::string> guards;
  for (const Expr& load : std::span(vector.loads).first(vector.is_whole ? 1 : vector.loads.size()))
    guards.push_back(is_true(load[0]) ? "true" : named(load[0], evaluate(load[0])).code);
  const std::string from = locate(static_cast<int>(expr->value), first[1]);
  const std::string guard =
      vector.is_whole && is_true(first[0]) ? "" : fmt::format(", {}", fmt::join(guards, ", "));
  const std::string name = temporary("v");
  line("const auto {} = load{}<{}>({}{});", name, vector.is_whole ? "" : "_ragged",
       vector.loads.size(), from, guard);
  for (std::size_t n = 0; n < vector.loads.size(); ++n) {
    scopes_.back().values[vector.loads[n]] = {
        fmt::format(fmt::runtime(expr->type == boolean ? "bool({}[{}])" : "{}[{}]"), name, n)};
  }
  return *find(expr);
}

}  // namespace kiln::cuda::codegen
