// The C++ front for loops.

#include <kiln/iterate.h>

#include "dsl/syntax/build.h"
#include "dsl/syntax/library_call.h"
#include "dsl/syntax/loops.h"

namespace kiln {

using ast::Handles;

std::vector<Tensor> iterate(
    const Index& step, const std::vector<Tensor>& initial,
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& body, Location where) {
  const Place place = user_place(where);
  if (!body) ast::refuse(place, "the body of iterate is an empty function");
  const auto wrapped = [](const std::vector<ast::TensorPtr>& tensors) {
    std::vector<Tensor> handles;
    for (const ast::TensorPtr& tensor : tensors) {
      tensor->internal = inside_library_call();
      handles.push_back(Handles::wrap(tensor));
    }
    return handles;
  };
  const auto on_tensors = [&](const std::vector<ast::TensorPtr>& carried) {
    std::vector<ast::Next> nexts;
    for (const Tensor& next : body(wrapped(carried))) nexts.push_back({Handles::of(next), place});
    return nexts;
  };
  std::vector<ast::Start> starts;
  for (const Tensor& tensor : initial)
    starts.push_back({Handles::of(tensor), tensor.name() + "_carried", "Iterate", place});
  const ast::IndexPtr index = Handles::of(Expr(step))->indices.front();
  return wrapped(ast::make_loop(index, starts, on_tensors, place));
}

Tensor iterate(const Index& step, const Tensor& initial,
               const std::function<Tensor(const Tensor&)>& body, Location where) {
  if (!body) ast::refuse(user_place(where), "the body of iterate is an empty function");
  const auto on_list = [&](const std::vector<Tensor>& carried) {
    return std::vector{body(carried.front())};
  };
  return iterate(step, std::vector{initial}, on_list, where).front();
}

void until(const TensorOperand& condition) {
  std::visit(
      [&](const auto& value) { ast::set_until(Handles::of(value), user_place(condition.where)); },
      condition.value);
}

}  // namespace kiln
