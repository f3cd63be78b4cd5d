// Both groupings of three states are brought to a normal form, a maximum of minima of polynomials,
// and compared. Any other operation is an atom, about which nothing is assumed. Conditions are
// taken as independent, and each is tried both ways.
#include "ir/associativity.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "support/types.h"

namespace kiln::ir {
namespace {

/// A sorted list of atoms, by their numbers.
using Monomial = std::vector<int>;
/// No coefficient is 0.
using Sum = std::map<Monomial, std::int64_t>;
using Minimum = std::set<Sum>;
/// The maximum of its members, none of which is a subset of another.
using Form = std::set<Minimum>;
using State = std::vector<Form>;

// Normal forms and cases can both grow exponentially, so a proof has a budget.
constexpr std::int64_t kMostSteps = 200000;
struct GaveUp {};

Form plain(Sum sum) { return {Minimum{std::move(sum)}}; }
Form constant(std::int64_t value) { return plain(value == 0 ? Sum() : Sum{{{}, value}}); }
bool is_plain(const Form& form) { return form.size() == 1 && form.begin()->size() == 1; }
bool is_true(const Form& condition) { return condition != constant(0); }

class Prover {
 public:
  explicit Prover(const Expr& reduction) : combined_(reduction[3]->operands) {}

  bool run() {
    do {
      const State a = unknown_state(0);
      const State b = unknown_state(1);
      const State c = unknown_state(2);
      may_cancel_ = false;
      const State first_two = combine(a, b);
      may_cancel_ = true;
      if (combine(first_two, c) != combine(a, combine(b, c))) return false;
    } while (next_case());
    return true;
  }

 private:
  using Atom = std::tuple<Op, DType, std::int64_t, std::vector<Form>>;

  void spend(std::size_t steps) {
    steps_ += static_cast<std::int64_t>(steps);
    if (steps_ > kMostSteps) throw GaveUp{};
  }

  // An atom that is a bool has the value that the present case gives it.
  Form atom(Op op, DType type, std::int64_t value, std::vector<Form> operands = {}) {
    const int number =
        atoms_.try_emplace({op, type, value, std::move(operands)}, atoms_.size()).first->second;
    if (type != boolean) return plain({{{number}, 1}});
    auto decided = std::ranges::find(case_, number, &Decision::atom);
    if (decided == case_.end()) decided = case_.insert(decided, {number, true});
    return constant(decided->holds ? 1 : 0);
  }

  bool next_case() {
    while (!case_.empty() && !case_.back().holds) case_.pop_back();
    if (!case_.empty()) case_.back().holds = false;
    return !case_.empty();
  }

  State unknown_state(int which) {
    State state;
    for (const Expr& component : combined_)
      state.push_back(atom(Op::state, component->type, (3 * std::ssize(state)) + which));
    return state;
  }

  State combine(State parameters, const State& later) {
    parameters.insert(parameters.end(), later.begin(), later.end());
    std::unordered_map<Expr, Form> forms;
    const auto forms_of = [&](const std::vector<Expr>& list) {
      std::vector<Form> found;
      for (const Expr& expr : list) found.push_back(forms.at(expr));
      return found;
    };
    for_each_node(combined_, [&](const Expr& node) {
      Form form =
          node->op == Op::state ? parameters[node->value] : apply(node, forms_of(node->operands));
      spend(1);
      for (const Minimum& minimum : form) {
        for (const Sum& sum : minimum) spend(sum.size());
      }
      forms.emplace(node, std::move(form));
    });
    return forms_of(combined_);
  }

  Form apply(const Expr& node, const std::vector<Form>& x) {
    const DType type = node->type;
    switch (node->op) {
      case Op::constant: {
        if (!is_float(type)) return constant(node->value);
        const double value = *as_real(node);
        if (value == std::round(value) && std::abs(value) < 0x1p31)
          return constant(std::llround(value));
        break;
      }
      case Op::cast:
        if (node[0]->type == boolean || (node[0]->type == f32 && type == f64)) return x[0];
        break;
      case Op::where: return x[is_true(x[0]) ? 1 : 2];
      case Op::logical_and: return is_true(x[0]) ? x[1] : x[0];
      case Op::logical_or: return is_true(x[0]) ? x[0] : x[1];
      case Op::logical_not: return constant(is_true(x[0]) ? 0 : 1);
      case Op::equal:
      case Op::not_equal:
        // Constants here do not wrap, and unsigned ones soon would.
        if (!is_constant(x[0]) || !is_constant(x[1]) || is_wide_unsigned(node[0]->type)) break;
        return constant((x[0] == x[1]) == (node->op == Op::equal) ? 1 : 0);
      case Op::neg: return multiply(x[0], constant(-1));
      case Op::add: return add(type, x[0], x[1]);
      case Op::sub: return add(type, x[0], multiply(x[1], constant(-1)));
      case Op::mul: return multiply(x[0], x[1]);
      case Op::fma: return add(type, multiply(x[0], x[1]), x[2]);
      case Op::min:
        return pairwise(x[0], x[1], [](Minimum a, Minimum b) {
          a.merge(b);
          return a;
        });
      case Op::max: {
        Form both = x[0];
        both.insert(x[1].begin(), x[1].end());
        return absorbed(both);
      }
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return chain(node->op, type, x);
      default: break;
    }
    return atom(node->op, type, node->value, x);
  }

  static bool is_constant(const Form& form) {
    return is_plain(form) && std::ranges::all_of(*form.begin()->begin(),
                                                 [](const auto& t) { return t.first.empty(); });
  }

  // Whatever is no polynomial is one atom of it.
  Sum as_sum(const Form& form) {
    return *(is_plain(form) ? form : atom(Op::max, f64, 0, {form})).begin()->begin();
  }

  void add_term(Sum& sum, const Monomial& monomial, std::int64_t a, std::int64_t b) {
    spend(1 + monomial.size());
    std::int64_t& total = sum[monomial];
    if (!may_cancel_ && total != 0 && (total < 0) != ((a < 0) != (b < 0))) throw GaveUp{};
    if (__builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(total, a, &total))
      throw GaveUp{};
    if (total == 0) sum.erase(monomial);
  }

  // max(a, b) + c is max(a + c, b + c), but not for integers, which wrap.
  Form add(DType type, const Form& a, const Form& b) {
    const auto sums = [&](const Minimum& first, const Minimum& second) {
      Minimum all;
      for (const Sum& left : first) {
        for (Sum sum : second) {
          for (const auto& [monomial, coefficient] : left) add_term(sum, monomial, coefficient, 1);
          all.insert(std::move(sum));
        }
      }
      return all;
    };
    return is_float(type) ? pairwise(a, b, sums) : Form{sums({as_sum(a)}, {as_sum(b)})};
  }

  Form multiply(const Form& a, const Form& b) {
    Sum product;
    const Sum second = as_sum(b);
    for (const auto& [left, left_coefficient] : as_sum(a)) {
      for (const auto& [right, right_coefficient] : second) {
        Monomial monomial;
        std::ranges::merge(left, right, std::back_inserter(monomial));
        add_term(product, monomial, left_coefficient, right_coefficient);
      }
    }
    return plain(std::move(product));
  }

  template <typename Join>
  Form pairwise(const Form& a, const Form& b, const Join& join) {
    Form all;
    for (const Minimum& first : a) {
      for (const Minimum& second : b) {
        spend(first.size() * second.size());
        all.insert(join(first, second));
      }
    }
    return absorbed(all);
  }

  // max(a, min(a, b)) is a.
  Form absorbed(const Form& form) {
    spend(form.size() * form.size());
    Form kept;
    for (const Minimum& minimum : form) {
      const auto hides = [&](const Minimum& other) {
        return other.size() < minimum.size() && std::ranges::includes(minimum, other);
      };
      if (std::ranges::none_of(form, hides)) kept.insert(minimum);
    }
    return kept;
  }

  // An operation that is associative and commutative is one atom of all its operands.
  Form chain(Op op, DType type, const std::vector<Form>& operands) {
    std::vector<Form> links;
    for (const Form& operand : operands) {
      const auto inner = chains_.find({op, operand});
      if (inner == chains_.end()) {
        links.push_back(operand);
      } else {
        links.insert(links.end(), inner->second.begin(), inner->second.end());
      }
    }
    spend(links.size());
    std::ranges::sort(links);
    Form whole = atom(op, type, 0, links);
    chains_.try_emplace({op, whole}, std::move(links));
    return whole;
  }

  struct Decision {
    int atom;
    bool holds;
  };

  const std::vector<Expr>& combined_;
  std::map<Atom, int> atoms_;
  std::map<std::pair<Op, Form>, std::vector<Form>> chains_;
  /// In the order in which the conditions were met.
  std::vector<Decision> case_;
  std::int64_t steps_ = 0;
  /// Terms that cancel within one use of the combiner are there to catch a rounding error, as in a
  /// compensated sum. Algebra cannot see that error, so it proves nothing of such a combiner.
  bool may_cancel_ = false;
};

}  // namespace

bool is_associative(const Expr& reduction) {
  if (reduction->value == kLoopFold) return false;
  try {
    return is_marked_associative(reduction->value) || Prover(reduction).run();
  } catch (const GaveUp&) {
    return false;
  }
}

}  // namespace kiln::ir
