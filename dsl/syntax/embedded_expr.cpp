// The C++ front for expressions: each function passes its caller's place to a checked constructor.

#include <kiln/expr.h>
#include <kiln/facts.h>
#include <kiln/random.h>

#include "dsl/syntax/build.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/library_call.h"
#include "dsl/syntax/marked_combiners.h"

namespace kiln {
namespace {

using ast::Handles;
using F = ast::Function;
using R = ir::ReductionKind;

template <typename... Rest>
Expr call(F function, const Operand& first, const Rest&... rest) {
  return Handles::wrap(ast::make_call(
      function, {Handles::of(first.value), Handles::of(rest.value)...}, user_place(first.where)));
}

template <typename... Rest>
Expr call_as(DType type, F function, const Operand& first, const Rest&... rest) {
  return Handles::wrap(ast::make_call(function, type,
                                      {Handles::of(first.value), Handles::of(rest.value)...},
                                      user_place(first.where)));
}

std::vector<ast::IndexPtr> indices_of(const Indices& indices) {
  std::vector<ast::IndexPtr> list;
  for (const Index& index : indices.list) list.push_back(Handles::of(Expr(index))->indices.front());
  return list;
}

Expr reduction(R kind, const Indices& over, const Operand& x) {
  return Handles::wrap(
      ast::make_reduction(kind, indices_of(over), Handles::of(x.value), user_place(x.where)));
}

// A Combiner is marked by holding one of these.
struct Associative {
  Combiner combine;

  Tuple operator()(const Tuple& earlier, const Tuple& later) const {
    return combine(earlier, later);
  }
};

Tuple custom_reduce(ir::ScanKind kind, const Indices& over, const Tuple& element,
                    const Tuple& initial, const Combiner& combine, Location where) {
  const Place place = user_place(where);
  if (!combine) ast::refuse(place, "the combiner of {} is an empty function", ast::spelling(kind));
  const auto on_nodes = [&](const ast::Nodes& earlier, const ast::Nodes& later) {
    return Handles::of(combine(Handles::wrap(earlier), Handles::wrap(later)));
  };
  const ast::Nodes components = ast::make_custom_reduce(
      kind, indices_of(over), Handles::of(element), Handles::of(initial), on_nodes, place);
  const bool is_marked = combine.target<Associative>() != nullptr;
  return Handles::wrap(is_marked ? ast::mark_associative(components, place) : components);
}

}  // namespace

Expr::Expr(const Size& size) : Expr(size.value_) {}
Expr::Expr(const Index& index) : Expr(index.value_) {}
DType Expr::type() const { return Handles::of(*this)->type; }
Expr Expr::truth(bool value) { return Expr(ast::make_truth(value)); }
Expr Expr::real(double value) { return Expr(ast::make_real(value)); }

Expr Expr::integer(std::int64_t bits, bool is_unsigned, Location /*where*/) {
  return Expr(is_unsigned ? ast::make_unsigned(bits) : ast::make_integer(bits));
}

Size::Size(std::string name, std::optional<std::int64_t> declared, Location where)
    : value_(Handles::wrap(ast::make_size(std::move(name), declared, user_place(where)))) {}

const std::string& Size::name() const { return Handles::of(value_)->name; }

void require(const Operand& fact) {
  ast::add_fact(Handles::of(fact.value), user_place(fact.where));
}

Index::Index(std::string name, const Expr& extent, Location where)
    : value_(
          Handles::wrap(ast::make_index(std::move(name), Handles::of(extent), user_place(where)))) {
}

const std::string& Index::name() const { return Handles::of(value_)->indices.front()->name; }
Expr Index::extent() const { return Handles::wrap(Handles::of(value_)->indices.front()->extent); }

Expr cast(DType type, const Operand& x) {
  return Handles::wrap(ast::make_cast(type, Handles::of(x.value), user_place(x.where)));
}

Expr bitcast(DType type, const Operand& x) { return call_as(type, F::bitcast, x); }

Expr random_bits(DType type, const Operand& seed, const Operand& counter, const Operand& stream) {
  return call_as(type, F::random_bits, seed, counter, stream);
}
Expr random_uniform(DType type, const Operand& seed, const Operand& counter,
                    const Operand& stream) {
  return call_as(type, F::random_uniform, seed, counter, stream);
}
Expr random_normal(DType type, const Operand& seed, const Operand& counter, const Operand& stream) {
  return call_as(type, F::random_normal, seed, counter, stream);
}

Expr operator-(const Operand& x) { return call(F::negate, x); }
Expr operator~(const Operand& x) { return call(F::bit_not, x); }
Expr operator!(const Operand& x) { return call(F::logical_not, x); }
Expr operator-(const Operand& a, const Operand& b) { return call(F::sub, a, b); }
Expr operator+(const Operand& a, const Operand& b) { return call(F::add, a, b); }
Expr operator*(const Operand& a, const Operand& b) { return call(F::mul, a, b); }
Expr operator/(const Operand& a, const Operand& b) { return call(F::div, a, b); }
Expr operator%(const Operand& a, const Operand& b) { return call(F::mod, a, b); }
Expr operator<<(const Operand& a, const Operand& b) { return call(F::shift_left, a, b); }
Expr operator>>(const Operand& a, const Operand& b) { return call(F::shift_right, a, b); }
Expr operator&(const Operand& a, const Operand& b) { return call(F::bit_and, a, b); }
Expr operator|(const Operand& a, const Operand& b) { return call(F::bit_or, a, b); }
Expr operator^(const Operand& a, const Operand& b) { return call(F::bit_xor, a, b); }
Expr operator<(const Operand& a, const Operand& b) { return call(F::less, a, b); }
Expr operator<=(const Operand& a, const Operand& b) { return call(F::less_equal, a, b); }
Expr operator>(const Operand& a, const Operand& b) { return call(F::greater, a, b); }
Expr operator>=(const Operand& a, const Operand& b) { return call(F::greater_equal, a, b); }
Expr operator==(const Operand& a, const Operand& b) { return call(F::equal, a, b); }
Expr operator!=(const Operand& a, const Operand& b) { return call(F::not_equal, a, b); }
Expr operator&&(const Operand& a, const Operand& b) { return call(F::logical_and, a, b); }
Expr operator||(const Operand& a, const Operand& b) { return call(F::logical_or, a, b); }

Expr where(const Operand& condition, const Operand& a, const Operand& b) {
  return call(F::where, condition, a, b);
}
Expr fma(const Operand& a, const Operand& b, const Operand& c) { return call(F::fma, a, b, c); }
Expr clamp(const Operand& x, const Operand& low, const Operand& high) {
  return call(F::clamp, x, low, high);
}
Expr min(const Operand& a, const Operand& b) { return call(F::min, a, b); }
Expr max(const Operand& a, const Operand& b) { return call(F::max, a, b); }
Expr abs(const Operand& x) { return call(F::abs, x); }
Expr floor(const Operand& x) { return call(F::floor, x); }
Expr ceil(const Operand& x) { return call(F::ceil, x); }
Expr round(const Operand& x) { return call(F::round, x); }
Expr trunc(const Operand& x) { return call(F::trunc, x); }
Expr sign(const Operand& x) { return call(F::sign, x); }
Expr isinf(const Operand& x) { return call(F::isinf, x); }
Expr popcount(const Operand& x) { return call(F::popcount, x); }
Expr copysign(const Operand& x, const Operand& y) { return call(F::copysign, x, y); }
Expr sqrt(const Operand& x) { return call(F::sqrt, x); }
Expr rsqrt(const Operand& x) { return call(F::rsqrt, x); }
Expr isnan(const Operand& x) { return call(F::isnan, x); }
Expr sigmoid(const Operand& x) { return call(F::sigmoid, x); }
Expr relu(const Operand& x) { return call(F::relu, x); }
Expr silu(const Operand& x) { return call(F::silu, x); }
Expr gelu(const Operand& x) { return call(F::gelu, x); }
Expr gelu_tanh(const Operand& x) { return call(F::gelu_tanh, x); }

// The math functions. <kiln/expr.h> must declare each, or the library does not export it.
#define KILN_DEFINE_1(name) \
  Expr name(const Operand& x) { return call(F::name, x); }
#define KILN_DEFINE_2(name) \
  Expr name(const Operand& a, const Operand& b) { return call(F::name, a, b); }
#define KILN_MATH(name, code, arity, ...) KILN_DEFINE_##arity(name)
#include "ir/ops.def"
#undef KILN_DEFINE_1
#undef KILN_DEFINE_2

Expr sum(const Indices& over, const Operand& x) { return reduction(R::sum, over, x); }
Expr prod(const Indices& over, const Operand& x) { return reduction(R::prod, over, x); }
Expr max_over(const Indices& over, const Operand& x) { return reduction(R::max, over, x); }
Expr min_over(const Indices& over, const Operand& x) { return reduction(R::min, over, x); }
Expr any(const Indices& over, const Operand& x) { return reduction(R::any, over, x); }
Expr all(const Indices& over, const Operand& x) { return reduction(R::all, over, x); }
Expr argmax(const Indices& over, const Operand& x) { return reduction(R::argmax, over, x); }
Expr argmin(const Indices& over, const Operand& x) { return reduction(R::argmin, over, x); }
Expr cumsum(const Index& along, const Operand& x) { return reduction(R::cumsum, along, x); }
Expr sort(const Indices& along, const Operand& x) { return reduction(R::sort, along, x); }
Expr argsort(const Indices& along, const Operand& x) { return reduction(R::argsort, along, x); }

Combiner associative(Combiner combine) {
  return combine ? Associative{std::move(combine)} : Combiner();
}

Tuple reduce(const Indices& over, const Tuple& element, const Tuple& initial,
             const Combiner& combine, Location where) {
  return custom_reduce(ir::ScanKind::none, over, element, initial, combine, where);
}

Tuple scan(const Index& along, const Tuple& element, const Tuple& initial, const Combiner& combine,
           Location where) {
  return custom_reduce(ir::ScanKind::forward, along, element, initial, combine, where);
}

Tuple reverse_scan(const Index& along, const Tuple& element, const Tuple& initial,
                   const Combiner& combine, Location where) {
  return custom_reduce(ir::ScanKind::backward, along, element, initial, combine, where);
}

}  // namespace kiln
