#include "tests/dsl/evaluate.h"

#include <algorithm>

#include "dsl/ir_of.h"

namespace kiln::testing {

Program program_of(std::string text) {
  std::ranges::replace(text, ';', '\n');
  return parse(text, "test.kiln");
}

Evaluation::Evaluation(const Program& program, const std::vector<Numbers>& inputs,
                       const SizeValues& sizes)
    : ir_(ir::ir_of(program)) {
  std::vector<std::int64_t> values;
  for (const ir::SizeInfo& size : ir_->sizes) {
    values.push_back(sizes.contains(size.name) ? sizes.at(size.name) : size.declared.value());
  }
  for (const Numbers& elements : inputs) {
    const ir::TensorInfo& input = ir_->tensors.at(arrays_.size());
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : input.shape) shape.push_back(ir::evaluate_size(extent, values));
    arrays_.push_back(Array::copy_of(Buffer(elements, shape), input.type));
  }
  interpreter_.emplace(*ir_, values, std::vector<Buffer>(arrays_.begin(), arrays_.end()));
}

Numbers Evaluation::output(int number) {
  Array stored(ir_->tensors[ir_->outputs.at(number).tensor].type, interpreter().shape(number));
  interpreter().write(number, stored);
  const Array wide = Array::copy_of(stored, f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

ir::Value Evaluation::element(std::int64_t position) {
  std::int64_t work = ir::Interpreter::kUnlimited;
  return interpreter().element(0, position, work).value();
}

}  // namespace kiln::testing
