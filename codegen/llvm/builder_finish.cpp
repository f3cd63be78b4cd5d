// From a finished module to machine code.
#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/code_generator.h"
#include "support/log.h"

namespace kiln::cpu {
namespace {

// The code arrives vectorised and unrolled, so these only tidy it. Two usual passes are left out.
// instcombine is slow, and moves arithmetic into f16, which most chips then do lane by lane. sroa
// would turn the idle lanes of a stack buffer into undefined values, which can spread.
constexpr const char* kPasses =
    "function(mem2reg,early-cse,simplifycfg,loop-mssa(licm),early-cse,adce,simplifycfg)";

}  // namespace

std::string Builder::finish(Output output) {
  LLVMModuleRef module = state_->module.get();
  const CodeGenerator generator(target());
  generator.optimise(module, kPasses);

  const auto text = [&] { return take_message(LLVMPrintModuleToString(module)); };
  const auto assembly = [&] { return generator.assembly(module); };
  dump("llvm", text);
  dump("asm", assembly);
  if (output == Output::llvm) return text();
  if (output == Output::assembly) return assembly();
  return generator.object(module);
}

}  // namespace kiln::cpu
