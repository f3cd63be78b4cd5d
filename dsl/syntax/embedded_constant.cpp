// The C++ front for tensors with values.

#include <kiln/constant.h>

#include "dsl/syntax/build.h"
#include "dsl/syntax/library_call.h"
#include "ir/held_values.h"

namespace kiln {

Tensor constant(std::string name, const Buffer& values, Location where) {
  if (values.device() != Device::cpu()) {
    ast::refuse(user_place(where), "the values of {} must be in the host's memory", name);
  }
  return constant(std::move(name), Array::copy_of(values, values.type()), where);
}

Tensor constant(std::string name, Array&& values, Location where) {
  return constant(std::move(name), std::make_shared<const Array>(std::move(values)), where);
}

Tensor constant(std::string name, std::shared_ptr<const Array> values, Location where) {
  Tensor tensor(std::move(name), where);
  ast::define_constant(*ast::Handles::of(tensor), std::move(values), user_place(where));
  return tensor;
}

std::vector<Constant> constants_of(const Program& program) {
  const ir::Program& ir = ast::Handles::of(program)->ir;
  std::vector<Constant> constants;
  for (int input = given_input_count(ir); input < ir.input_count; ++input)
    constants.push_back({ir.tensors[input].name, ir.tensors[input].values});
  return constants;
}

}  // namespace kiln
