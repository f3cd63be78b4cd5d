// The C++ front for tensors and programs.

#include <kiln/program.h>
#include <kiln/tensor.h>

#include <algorithm>
#include <ostream>
#include <tuple>

#include "dsl/ir_of.h"
#include "dsl/lexer.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/library_call.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/printer.h"
#include "dsl/syntax/values.h"
#include "support/stack.h"

namespace kiln {
namespace {

using ast::Handles;

const ast::Tensor& defined(const Tensor& tensor, Location where) {
  ast::check_defined(*Handles::of(tensor), user_place(where));
  return *Handles::of(tensor);
}

Tensor make_scatter(ir::ScatterKind kind, const Tensor& base, const std::vector<Expr>& position,
                    const Operand& value) {
  Tensor result("Scatter");
  ast::define_scatter(*Handles::of(result), kind, Handles::of(base), Handles::of(position),
                      Handles::of(value.value), user_place(value.where));
  return result;
}

std::shared_ptr<const ast::Program> make_program(const std::vector<Tensor>& inputs,
                                                 const std::vector<Tensor>& outputs,
                                                 const ProgramOptions& options,
                                                 const Place& place) {
  std::vector<ast::TensorPtr> arguments;
  for (const Tensor& input : inputs) arguments.push_back(Handles::of(input));
  std::vector<ast::Output> results;
  for (const Tensor& output : outputs) results.push_back({Handles::of(output), nullptr, place});
  for (const auto& [output, input] : options.in_place) {
    const auto result = std::ranges::find(results, Handles::of(output), &ast::Output::tensor);
    if (result == results.end() || result->in_place) {
      ast::refuse(place, "{} cannot be in {}: it is {}", output.name(), input.name(),
                  result == results.end() ? "not among the outputs" : "already in an input");
    }
    result->in_place = Handles::of(input);
  }
  return ast::make_program(arguments, results, place);
}

}  // namespace

Tensor::Tensor() : Tensor("Unnamed") {}

Tensor::Tensor(std::string name, Location where)
    : tensor_(ast::make_tensor(std::move(name), user_place(where))) {
  tensor_->internal = inside_library_call();
}

Element Tensor::operator()(Location where) const { return {*this, {}, where}; }

Element Tensor::operator()(std::vector<Expr> position, Location where) const {
  return {*this, std::move(position), where};
}

const std::string& Tensor::name() const { return Handles::of(*this)->name; }

Tensor Tensor::named(std::string name, Location where) const {
  ast::check_name(name, user_place(where));
  Handles::of(*this)->name = std::move(name);
  return *this;
}

DType Tensor::type(Location where) const { return defined(*this, where).type; }
Shape Tensor::shape(Location where) const { return Handles::wrap(defined(*this, where).shape); }

int Tensor::rank(Location where) const {
  return static_cast<int>(defined(*this, where).shape.size());
}

Element::operator Expr() const {
  return Handles::wrap(
      ast::make_read(Handles::of(tensor_), Handles::of(position_), user_place(where_)));
}

void Element::operator=(const Operand& value) && {
  // The work may move to another thread, which has neither of these.
  const Place place = user_place(where_);
  ast::OpenLoop* const loop = ast::open_loop();
  run_with_large_stack([&] {
    const ast::LoopScope scope(loop);
    ast::define_map(*Handles::of(tensor_), Handles::of(position_), Handles::of(value.value), place);
  });
}

void Element::operator=(const Element& value) && { std::move(*this) = Operand(value); }

Tensor input(std::string name, DType type, const Shape& shape, Location where) {
  Tensor tensor(std::move(name), where);
  ast::define_input(*Handles::of(tensor), type, Handles::of(shape), user_place(where));
  return tensor;
}

Tensor constant_input(std::string name, DType type, const Shape& shape, Location where) {
  Tensor tensor = input(std::move(name), type, shape, where);
  Handles::of(tensor)->constant = true;
  return tensor;
}

Tensor scatter(const Tensor& base, const std::vector<Expr>& position, const Operand& value) {
  return make_scatter(ir::ScatterKind::assign, base, position, value);
}
Tensor scatter_add(const Tensor& base, const std::vector<Expr>& position, const Operand& value) {
  return make_scatter(ir::ScatterKind::add, base, position, value);
}
Tensor scatter_max(const Tensor& base, const std::vector<Expr>& position, const Operand& value) {
  return make_scatter(ir::ScatterKind::max, base, position, value);
}
Tensor scatter_min(const Tensor& base, const std::vector<Expr>& position, const Operand& value) {
  return make_scatter(ir::ScatterKind::min, base, position, value);
}

Program::Program(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                 const ProgramOptions& options, Location where)
    : program_(with_large_stack(
          [&] { return make_program(inputs, outputs, options, user_place(where)); })) {}

const std::vector<Parameter>& Program::inputs() const { return Handles::of(*this)->inputs; }
const std::vector<Parameter>& Program::outputs() const { return Handles::of(*this)->outputs; }
const std::vector<std::string>& Program::size_names() const {
  return Handles::of(*this)->size_names;
}

std::string to_string(const Program& program) { return ast::to_text(*Handles::of(program)); }

std::ostream& operator<<(std::ostream& stream, const Program& program) {
  return stream << to_string(program);
}

bool Program::operator==(const Program& other) const {
  const ir::Program& a = Handles::of(*this)->ir;
  const ir::Program& b = Handles::of(other)->ir;
  const auto of_size = [](const ir::SizeInfo& size) { return std::tie(size.name, size.declared); };
  const auto of_tensor = [](const ir::TensorInfo& t) {
    return std::tie(t.name, t.internal, t.recompute);
  };
  const auto same_values = [](const ir::TensorInfo& x, const ir::TensorInfo& y) {
    return x.values && y.values ? ast::same_values(*x.values, *y.values) : x.values == y.values;
  };
  return std::ranges::equal(a.sizes, b.sizes, {}, of_size, of_size) &&
         std::ranges::equal(a.tensors, b.tensors, {}, of_tensor, of_tensor) &&
         ir::fingerprint(a) == ir::fingerprint(b) &&
         std::ranges::equal(a.tensors, b.tensors, same_values);
}

std::shared_ptr<const ir::Program> ir::ir_of(const kiln::Program& program) {
  const std::shared_ptr<const ast::Program>& owner = Handles::of(program);
  return {owner, &owner->ir};
}

TensorName::TensorName(const Tensor& tensor, Location where)
    : TensorName(tensor.name().empty() ? "unnamed" : tensor.name(), where) {
  identity_ = Handles::of(tensor)->identity;
}

TensorName::TensorName(std::string name, Location where)
    : name_(std::move(name)), place_(to_string(place_of(where))) {
  if (!is_name(name_)) {
    fail(ErrorCode::schedule, "{}: '{}' cannot be the name of a tensor", place_, name_);
  }
}

}  // namespace kiln
