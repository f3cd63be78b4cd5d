// Turns a kernel's syntax into a Program: scopes, variables, labels and calls.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "tests/simulator/machine/program.h"
#include "tests/simulator/ptx/syntax.h"

namespace simulator {

// The addresses of a module's global and constant variables.
using Globals = std::map<std::string, Word>;

// An immediate operand as a value of some type.
Word literal_bits(const ptx::Operand& literal, ptx::Type type);

class Builder {
 public:
  // Throws ptx::Error.
  static Program build(const ptx::Module& module, const ptx::Function& kernel,
                       const Globals& globals);

  Register fresh(int bits);
  Register constant(Word value);
  // A variable's name gives a constant that holds its address.
  Register named(const std::string& name);
  Register carry() const { return carry_; }

  Instruction& last() { return program.instructions.back(); }
  // Begins another instruction with the last one's line and guard.
  void continue_statement();
  [[noreturn]] void fail(const std::string& what) const { throw ptx::Error{line_, what}; }

  Program program;

 private:
  struct Scope {
    std::unordered_map<std::string, Register> names;
    std::map<std::string, const ptx::Variable*> numbered;
    std::map<std::string, std::vector<int>> labels;  // One, or a table of branch targets.
  };
  struct Call {
    const ptx::Function* function;
    int return_label;
  };

  Builder(const ptx::Module& module, const Globals& globals) : module_(module), globals_(globals) {}

  void kernel(const ptx::Function& function);
  void block(const std::vector<ptx::Statement>& body);
  void instruction(const ptx::Statement& statement);
  bool control(const ptx::Statement& statement);
  void call(const ptx::Statement& statement);
  Register declare(const ptx::Variable& variable);
  Register module_level(const std::string& name);
  const std::vector<int>& labels_named(const std::string& name) const;
  int new_label();
  void place(int label);

  const ptx::Module& module_;
  const Globals& globals_;
  int line_ = 0;
  std::deque<Scope> scopes_;
  std::vector<Call> calls_;
  std::vector<int> labels_;
  std::unordered_map<Word, Register> constants_;
  std::map<std::string, Register> module_names_;
  Register carry_;
  Register dynamic_shared_;
  Word dynamic_alignment_ = 0;  // 0 if the kernel uses no dynamic shared memory.
  Word local_top_ = 0;
  Word shared_top_ = 0;
};

}  // namespace simulator
