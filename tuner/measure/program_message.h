// A program's IR as bytes, for another process of the same build.
#pragma once

#include <memory>

#include "ir/program.h"
#include "support/message.h"

namespace kiln::tuner {

/// The values that it holds are left out, so those inputs arrive as constant ones like any other.
/// No code depends on them.
void put_program(Message& message, const ir::Program& program);

std::shared_ptr<const ir::Program> take_program(Message& message);

void put_expression(Message& message, const ir::Expr& expr);
ir::Expr take_expression(Message& message);

}  // namespace kiln::tuner
