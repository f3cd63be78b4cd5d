// The text of a program.
#include <kiln/error.h>
#include <kiln/program.h>

#include "dsl/ir_of.h"
#include "ir/program.h"
#include "tests/fuzz/target.h"

void kiln::fuzz::read(std::string_view bytes) {
  const Program program = parse(bytes);
  try {
    const Program again = parse(to_string(program));
    expect(again == program, "its text is another program");
    expect(ir::fingerprint(*ir::ir_of(again)) == ir::fingerprint(*ir::ir_of(program)),
           "its text has another fingerprint");
  } catch (const Error& error) {
    expect(false, error.what());
  }
}
