#include "tuner/measure/validator.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "support/element.h"
#include "support/types.h"
#include "tuner/measure/failure.h"

namespace kiln::tuner {
namespace {

constexpr std::int64_t kMostSamples = 1 << 14;

const void* element_of(const Array& array, std::int64_t position) {
  return &bytes_of(array)[position * size_of(array.type())];
}

/// Whole outputs go through this, so the usual type takes no call.
double real_at(const void* element, DType type) {
  return type == f32 ? *static_cast<const float*>(element) : load_float(element, type);
}

double real_at(const Array& array, std::int64_t position) {
  return real_at(element_of(array, position), array.type());
}

/// 0 for two NaNs or equal infinities, and infinite if only one is either.
double difference(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : HUGE_VAL;
}

/// An element that is far smaller than this came from cancellation, and has the others' error.
double typical_magnitude(const Array& array) {
  std::vector<double> magnitudes;
  const std::int64_t step = (array.element_count() / kMostSamples) | 1;
  for (std::int64_t position = 0; position < array.element_count(); position += step) {
    const double magnitude = std::abs(real_at(array, position));
    if (std::isfinite(magnitude)) magnitudes.push_back(magnitude);
  }
  return magnitudes.empty() ? 0 : median(magnitudes);
}

std::string position_text(const Dims& shape, std::int64_t position) {
  Dims indices = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    indices[axis] = position % shape[axis];
  }
  return to_string(indices);
}

/// Makes every element differ from the expected one, so that none passes unwritten.
void poison(Array& output, const Array& expected) {
  const auto flip = static_cast<std::byte>(output.type() == boolean ? 1 : 0xff);
  std::ranges::transform(bytes_of(expected), bytes_of(output).begin(),
                         [flip](std::byte byte) { return byte ^ flip; });
}

std::uint64_t hash_of(const std::vector<Buffer>& arrays) {
  std::uint64_t hash = 0;
  for (const Buffer& array : arrays) {
    hash = XXH3_64bits_withSeed(array.data(), array.element_count() * size_of(array.type()), hash);
  }
  return hash;
}

}  // namespace

Validator::Validator(Workload& workload, const Kernel& bound, std::int64_t work,
                     const ir::InterpreterOptions& options)
    : workload_(&workload),
      work_(work),
      inputs_(workload.inputs()),
      inputs_hash_(hash_of(inputs_)),
      interpreter_(workload.program(), workload.sizes(), inputs_, options) {
  for (int output = 0; const Array& answer : workload.outputs()) {
    outputs_.push_back({Array::copy_of(answer, answer.type())});
    take_samples(output++, work / std::ssize(workload.outputs()));
    set_tolerance(outputs_.back());
  }
  // This run, on poisoned outputs, shows any element that the first one left unwritten.
  check(bound);
}

void Validator::take_samples(int output, std::int64_t work) {
  // The last element is where a tail goes wrong. From there, steps of the golden ratio spread
  // evenly over every axis, and reach every element of a small output.
  const std::int64_t count = outputs_[output].expected.element_count();
  auto step = static_cast<std::int64_t>(static_cast<double>(count) * 0.618);
  while (count > 0 && std::gcd(step, count) != 1) ++step;
  std::int64_t position = count - 1;
  for (std::int64_t taken = 0; taken < std::min(count, kMostSamples); ++taken) {
    const std::optional<ir::Value> exact = interpreter_.element(output, position, work);
    if (!exact) break;
    check_element(output, position, *exact);
    outputs_[output].samples.emplace_back(position, *exact);
    position = (position + step) % count;
  }
}

void Validator::set_tolerance(Output& output) {
  const DType type = output.expected.type();
  if (!is_float(type)) return;
  std::vector<double> errors;
  std::vector<double> relative_errors;
  for (const auto& [position, exact] : output.samples) {
    if (!std::isfinite(exact.error) || !std::isfinite(exact.real) || exact.real == 0) continue;
    errors.push_back(exact.error);
    relative_errors.push_back(exact.error / std::abs(exact.real));
  }
  if (!errors.empty()) {
    // The interpreter's bounds follow the type and the length of each reduction. Where an element's
    // own is wider than these typical ones, the interpreter is asked.
    output.absolute_tolerance = median(errors);
    output.relative_tolerance = std::min(median(relative_errors), 0x1p-6);
  } else if (output.samples.empty()) {
    // One element is beyond the interpreter, so it is a very long reduction. Half of the digits
    // of its arithmetic must agree, or all but the last of a narrow type.
    output.relative_tolerance = type == f64 ? 0x1p-26 : type == f32 ? 0x1p-12 : 0x1p-6;
    output.absolute_tolerance = output.relative_tolerance * typical_magnitude(output.expected);
  }
}

bool Validator::check(const Kernel& bound) {
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    poison(workload_->outputs()[output], outputs_[output].expected);
  }
  last_run_ = workload_->run(bound);
  if (hash_of(inputs_) != inputs_hash_) {
    throw Failure(Outcome::wrong, "it wrote to an input, or one that was timed before it did");
  }
  const bool confirmed = check_outputs();

  // Whether an output may overwrite its input at once depends on the schedule.
  const auto is_apart = [](const ir::OutputInfo& output) { return output.in_place < 0; };
  if (std::ranges::all_of(workload_->program().outputs, is_apart)) return confirmed;
  workload_->run(bound, Workload::Storage::in_place);
  return check_outputs() && confirmed;
}

bool Validator::check_outputs() {
  bool confirmed = true;
  for (int output = 0; output < std::ssize(outputs_); ++output) {
    for (const auto& [position, exact] : outputs_[output].samples)
      check_element(output, position, exact);
    std::int64_t work = work_ / std::ssize(outputs_);
    for (const std::int64_t position : disagreements(output)) {
      const std::optional<ir::Value> exact = interpreter_.element(output, position, work);
      if (!exact) {
        confirmed = false;
        break;
      }
      check_element(output, position, *exact);
    }
  }
  return confirmed;
}

std::vector<std::int64_t> Validator::disagreements(int output) const {
  const Output& reference = outputs_[output];
  const Array& actual = workload_->outputs()[output];
  const std::size_t width = size_of(actual.type());
  const DType type = actual.type();
  const bool inexact = is_float(type);
  const std::byte* const ours = bytes_of(reference.expected).data();
  const std::byte* const theirs = bytes_of(actual).data();
  if (std::memcmp(ours, theirs, bytes_of(actual).size()) == 0) return {};

  std::vector<std::int64_t> positions;
  for (std::int64_t position = 0, count = actual.element_count(); position < count; ++position) {
    const std::size_t at = position * width;
    if (inexact) {
      const double expected = real_at(ours + at, type);
      const double apart = difference(expected, real_at(theirs + at, type));
      const double magnitude = std::isfinite(expected) ? std::abs(expected) : 0;
      if (apart <= reference.absolute_tolerance + (reference.relative_tolerance * magnitude)) {
        continue;
      }
    } else if (std::memcmp(ours + at, theirs + at, width) == 0) {
      continue;
    }
    positions.push_back(position);
  }
  return positions;
}

void Validator::check_element(int output, std::int64_t position, const ir::Value& exact) const {
  const Array& actual = workload_->outputs()[output];
  std::string values;
  if (is_float(actual.type())) {
    const double value = real_at(actual, position);
    if (difference(value, exact.real) <= exact.error) return;
    values = fmt::format("{}, not {} to within {:.2g}", value, exact.real, exact.error);
  } else {
    const std::int64_t value = load_integer(element_of(actual, position), actual.type());
    const DType type = actual.type();
    if (std::fabs(number_of(type, value) - number_of(type, exact.integer)) <= exact.error) return;
    values =
        fmt::format("{}, not {}", integer_text(type, value), integer_text(type, exact.integer));
  }
  const ir::Program& program = workload_->program();
  throw Failure(Outcome::wrong, fmt::format("it gave a wrong answer: {}{} is {}",
                                            program.tensors[program.outputs[output].tensor].name,
                                            position_text(actual.shape(), position), values));
}

}  // namespace kiln::tuner
