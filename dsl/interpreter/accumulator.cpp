#include "dsl/interpreter/accumulator.h"

#include <algorithm>
#include <cmath>

#include "support/types.h"

namespace kiln::ir {
namespace {

using enum ReductionKind;

Value identity(ReductionKind reduction, DType type) {
  if (reduction == max || reduction == min) {
    if (is_float(type)) return {.real = reduction == max ? -HUGE_VAL : HUGE_VAL};
    return {.integer = reduction == max ? lowest_integer(type) : highest_integer(type)};
  }
  if (reduction != prod && reduction != all) return {};
  return is_float(type) ? Value{.real = 1} : Value{.integer = 1};
}

}  // namespace

Accumulator::Accumulator(ReductionKind reduction, DType type)
    : reduction_(reduction == cumsum || reduction == reproducible_sum ? sum : reduction),
      type_(type),
      state_(identity(reduction, type)) {}

void Accumulator::add(const Value& element) {
  const auto step = [&](Op op) {
    const auto site = static_cast<std::uint64_t>(traits(op).code);
    state_ = apply({.op = op, .type = type_, .operand_type = type_, .site = site}, state_, element);
  };
  switch (reduction_) {
    case sum: is_float(type_) ? add_term(element.as_term()) : step(Op::add); break;
    case prod:
      // In another order, the product rounds otherwise.
      state_ = apply({.op = Op::mul, .type = type_, .operand_type = type_, .fast_math = true},
                     state_, element);
      add_factor(element);
      break;
    case max: step(Op::max); break;
    case min: step(Op::min); break;
    case any: state_.integer |= element.integer; break;
    case all: state_.integer &= element.integer; break;
    default: add_candidate(element);
  }
  unstable_ = unstable_ || element.unstable() || (reduction_ == max && element.is_masked_nan);
  ++count_;
}

void Accumulator::add_term(const Value& term) {
  total_ += term.real;
  errors_ += term.error;
  unstable_ = unstable_ || term.unstable();
  if (!std::isfinite(term.real) || term.real == 0) return;
  magnitude_ += std::fabs(term.real);
  grain_ = std::min(grain_, lowest_bit(term.real));
}

void Accumulator::add_factor(const Value& factor) {
  if (!std::isfinite(factor.real) || factor.real == 0) return;
  (std::fabs(factor.real) > 1 ? growth_ : decay_) *= std::fabs(factor.real);
}

void Accumulator::add_candidate(const Value& candidate) {
  const auto score = [&](const Value& value) {
    const long double x = is_float(type_) ? value.real : number_of(type_, value.integer);
    return reduction_ == argmax ? x : -x;
  };
  if (best_ >= 0 && std::isnan(state_.real)) return;
  const bool wins = best_ < 0 || std::isnan(candidate.real) || score(candidate) > score(state_);
  if (const Value& loser = wins ? state_ : candidate; best_ >= 0) {
    runner_up_ = std::max(runner_up_, score(loser));
    if (loser.error > 0) threat_ = std::max(threat_, score(loser) + loser.error);
  }
  if (wins) {
    state_ = candidate;
    best_ = count_;
  }
}

Value Accumulator::float_sum() const {
  const FloatFormat& format = format_of(type_);
  const auto total = static_cast<double>(total_);
  if (magnitude_ + errors_ > format.largest / 2) {
    return {.real = rounded(type_, total_, 0, 0).real, .error = kUnstable};
  }
  // If every partial sum fits in the significand, no order rounds.
  const bool exact = errors_ == 0 && magnitude_ * format.roundoff < grain_;
  if (exact || !std::isfinite(total)) return {.real = total};

  // A short sum gets the worst case of any order. A long one is blocked, and its errors mostly
  // cancel. Inexact terms may also be rescaled as they are streamed.
  const auto count = static_cast<double>(count_);
  const double additions = std::min(count, 1024 + (4 * std::sqrt(count)));
  const double roundings = errors_ > 0 ? (2 * additions) + 16 : additions;
  return rounded(type_, total_, errors_ + (roundings * format.roundoff * (magnitude_ + errors_)),
                 2);
}

Value Accumulator::float_product() const {
  const FloatFormat& format = format_of(type_);
  if (growth_ > format.largest / 2 || decay_ < format.smallest_normal * 2) {
    return {.real = state_.real, .error = kUnstable};
  }
  if (state_.error == 0) return state_;
  return rounded(type_, state_.real, state_.error, static_cast<double>(count_));
}

Value Accumulator::result() const {
  Value result = state_;
  if (reduction_ == argmax || reduction_ == argmin) {
    const long double best = is_float(type_) ? state_.real : number_of(type_, state_.integer);
    const long double worst_case = (reduction_ == argmax ? best : -best) - state_.error;
    const bool contested = (std::isfinite(threat_) && threat_ >= worst_case) ||
                           (state_.error > 0 && runner_up_ >= worst_case);
    result = {.integer = best_, .error = contested ? kUnstable : 0};
  } else if (is_float(type_)) {
    if (reduction_ == sum) result = float_sum();
    if (reduction_ == prod) result = float_product();
    result.either_zero = result.real == 0;
    result.slack = 0;
    result.follows_maximum = reduction_ == max;
  }
  if (unstable_) result.error = kUnstable;
  return result;
}

}  // namespace kiln::ir
