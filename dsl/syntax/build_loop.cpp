// The rules for an `iterate`: the types and shapes of what it carries, and its condition.

#include <algorithm>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/extents.h"
#include "dsl/syntax/literal_tensors.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/printer.h"
#include "ir/polynomial.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

// Beyond one for each carried tensor, through which a type may have to pass.
constexpr std::size_t kMostTrials = 8;

// What a carried tensor is taken to be, while its body is built. These are as in Tensor.
struct Typing {
  DType type;
  bool weak;
  bool provisional;

  bool operator==(const Typing&) const = default;
};

// What a carried tensor that was taken to be `old` should be, now that its next value is known.
Typing following(const Tensor& initial, const Typing& old, const Tensor& next) {
  const bool is_free = is_literals(initial) || (initial.weak && is_float(next.type));
  if (!is_free) return old;
  if (!is_literals(next)) return {next.type, next.weak, false};
  // Among literals, a float beats an integer, and an integer a bool.
  const bool widens = !is_float(old.type) && (is_float(next.type) || old.type == boolean);
  return widens ? Typing{next.type, next.weak, old.provisional} : old;
}

bool are_f64_alone(const std::vector<Typing>& typings) {
  const auto is_narrower = [](const Typing& typing) {
    return is_float(typing.type) && !typing.weak && typing.type != f64;
  };
  return std::ranges::count(typings, f64, &Typing::type) > 0 &&
         std::ranges::none_of(typings, is_narrower);
}

// Whether `tensor` can be the value of a carried one as it is.
bool fits(const Tensor& tensor, const Tensor& carried) {
  if (tensor.weak) return carried.type == f32 || carried.type == f64;
  return tensor.type == carried.type && !carried.weak;
}

TensorPtr as_value_of(const Tensor& carried, const TensorPtr& tensor, const Place& place) {
  if (fits(*tensor, carried)) return tensor;
  if (is_literals(*tensor) || (tensor->weak && is_float(carried.type)))
    return converted(tensor, carried.type, carried.weak, place);
  refuse(place,
         "{0} is carried as {1}, but its next value is {2}; cast that to {1}, or the initial value "
         "to {2}",
         carried.name, to_string(carried.type), to_string(tensor->type));
}

LoopPtr new_loop(const IndexPtr& index, const Place& place) {
  const OpenLoop* outer = open_loop();
  const int depth = outer != nullptr ? outer->loop->depth + 1 : 1;
  if (depth > kDeepestLoops) {
    fail_at(place, ErrorCode::resource, "loops are nested more than {} deep", kDeepestLoops);
  }
  std::string name = index->name;
  for (const OpenLoop* open = outer; open != nullptr; open = open->outer) {
    if (open->loop->step->name == index->name) name = fmt::format("{}_{}", index->name, depth);
  }
  const ir::Polynomial count(Elaborator(place).lower(index->extent, i64));
  return std::make_shared<const Loop>(
      Loop{index, std::make_shared<const Index>(Index{std::move(name), index->extent, true}),
           to_string(place), depth, !(count - 1).never_negative()});
}

TensorPtr new_state(const std::string& name, ir::TensorKind kind, const Start& start,
                    const Typing& typing, std::size_t slot) {
  TensorPtr tensor = make_tensor(name, start.place);
  tensor->defined = true;
  tensor->place = to_string(start.place);
  tensor->kind = kind;
  tensor->type = typing.type;
  tensor->weak = typing.weak;
  tensor->provisional = typing.provisional;
  tensor->shape = start.initial->shape;
  tensor->slot = slot;
  return tensor;
}

class LoopBuilder {
 public:
  LoopBuilder(const IndexPtr& index, const std::vector<Start>& starts, const Body& body,
              const Place& place)
      : index_(index), starts_(starts), body_(body), place_(place) {
    check_not_step(index, "another loop", place);
    if (starts.empty()) refuse(place, "iterate needs at least one tensor to carry");
    for (const Start& start : starts) {
      const Tensor& initial = *start.initial;
      check_defined(initial, start.place);
      check_in_scope(initial, start.place);
      typings_.push_back({initial.type, initial.weak, is_literals(initial)});
    }
  }

  std::vector<TensorPtr> build() && {
    for (std::size_t trial = 0; trial < starts_.size() + kMostTrials; ++trial) {
      OpenLoop open{new_loop(index_, place_), open_loop()};
      build_body(open);
      if (!retype()) return finish(open);
    }
    refuse(place_,
           "the types of the carried tensors change from step to step; cast their initial "
           "values");
  }

 private:
  void build_body(OpenLoop& open) {
    const LoopScope scope(&open);
    carried_.clear();
    for (std::size_t n = 0; n < starts_.size(); ++n) {
      carried_.push_back(
          new_state(starts_[n].name, ir::TensorKind::carried, starts_[n], typings_[n], n));
      carried_.back()->own_loops = carried_.back()->loops = {open.loop};
    }
    nexts_ = body_(carried_);
    if (nexts_.size() != starts_.size()) {
      refuse(place_, "the body must give one next value for each of the {} carried, but gives {}",
             starts_.size(), nexts_.size());
    }
    for (std::size_t n = 0; n < starts_.size(); ++n) {
      const auto& [next, place] = nexts_[n];
      check_defined(*next, place);
      check_in_scope(*next, place);
      if (same_shape(next->shape, carried_[n]->shape, place)) continue;
      refuse(place, "{} is carried with the shape {}, but its next value has the shape {}",
             carried_[n]->name, describe(carried_[n]->shape), describe(next->shape));
    }
  }

  // Whether the body must be built again. Literals that nothing has given a type get their own.
  bool retype() {
    const std::vector<Typing> old = typings_;
    for (std::size_t n = 0; n < old.size(); ++n)
      typings_[n] = following(*starts_[n].initial, old[n], *nexts_[n].tensor);
    if (are_f64_alone(typings_)) widen_floats();
    if (typings_ != old) return true;
    for (Typing& typing : typings_) typing.provisional = false;
    return typings_ != old;
  }

  // At two widths, a float that has none would be two clocks, which drift apart. Its initial value
  // is cast, so that it stays an f64 in a program that needs none of the others.
  void widen_floats() {
    for (std::size_t n = 0; n < typings_.size(); ++n) {
      if (!is_float(typings_[n].type) || !typings_[n].weak) continue;
      starts_[n].initial = converted(starts_[n].initial, f64, false, starts_[n].place);
      typings_[n] = {f64, false, false};
    }
  }

  std::vector<TensorPtr> finish(OpenLoop& open) const {
    const auto iteration = std::make_shared<Iteration>(Iteration{open.loop, {}, open.until});
    std::vector<TensorPtr> sources;
    for (std::size_t n = 0; n < starts_.size(); ++n) {
      const TensorPtr initial = as_value_of(*carried_[n], starts_[n].initial, starts_[n].place);
      const LoopScope scope(&open);
      const TensorPtr next = as_value_of(*carried_[n], nexts_[n].tensor, nexts_[n].place);
      iteration->carried.push_back({carried_[n], initial, next, starts_[n].result});
      sources.insert(sources.end(), {initial, next});
    }
    if (open.until) sources.push_back(open.until);
    std::vector<LoopPtr> loops;
    for (const TensorPtr& source : sources) add_loops(loops, source->loops);
    std::erase(loops, open.loop);

    std::vector<TensorPtr> lasts;
    for (std::size_t n = 0; n < starts_.size(); ++n) {
      lasts.push_back(
          new_state(starts_[n].result, ir::TensorKind::last, starts_[n], typings_[n], n));
      lasts.back()->iteration = iteration;
      lasts.back()->sources = sources;
      lasts.back()->loops = loops;
    }
    return lasts;
  }

  const IndexPtr& index_;
  std::vector<Start> starts_;
  const Body& body_;
  Place place_;
  std::vector<Typing> typings_;
  // Of the latest trial.
  std::vector<TensorPtr> carried_;
  std::vector<Next> nexts_;
};

OpenLoop& loop_to_end(const Place& place) {
  OpenLoop* open = open_loop();
  if (open == nullptr) refuse(place, "until can be used only in the body of an iterate");
  if (open->until) {
    refuse(place, "the loop at {} has an until already; join the conditions with ||",
           open->loop->place);
  }
  return *open;
}

}  // namespace

std::vector<TensorPtr> make_loop(const IndexPtr& index, const std::vector<Start>& starts,
                                 const Body& body, const Place& place) {
  return LoopBuilder(index, starts, body, place).build();
}

void set_until(const NodePtr& condition, const Place& place) {
  OpenLoop& open = loop_to_end(place);
  for (const IndexPtr& index : condition->free_indices) {
    if (loop_counted_by(index) != nullptr) continue;
    refuse(place,
           "until needs one truth value, but this depends on {0}; reduce over it, as in all({0}, "
           "...)",
           index->name);
  }
  if (condition->kind == Kind::read && condition->operands.empty() && condition->type == boolean) {
    check_in_scope(*condition->tensor, place);
    open.until = condition->tensor;
    return;
  }
  const bool is_truth = condition->type == boolean;
  open.until =
      make_map("Until", {}, is_truth ? condition : make_cast(boolean, condition, place), place);
}

void set_until(const TensorPtr& condition, const Place& place) {
  loop_to_end(place);
  check_defined(*condition, place);
  if (!condition->shape.empty()) {
    refuse(place, "until needs one truth value, but {} is {}; reduce it with all or any",
           condition->name, describe(*condition));
  }
  set_until(make_read(condition, {}, place), place);
}

}  // namespace kiln::ast
