#include <bit>
#include <charconv>
#include <map>

#include "tests/simulator/ptx/syntax.h"
#include "tests/simulator/ptx/tokens.h"

namespace simulator::ptx {
namespace {

bool is_space(std::string_view word) {
  return word == ".reg" || word == ".param" || word == ".local" || word == ".shared" ||
         word == ".global" || word == ".const";
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) {}

  Module module() {
    Module result;
    tokens_.expect(".version");
    tokens_.take();
    tokens_.expect(".target");
    result.target = tokens_.take();
    while (tokens_.accept(",")) tokens_.take();
    tokens_.expect(".address_size");
    tokens_.expect("64");
    while (!tokens_.peek().empty()) {
      if (skip_annotation()) continue;
      if (tokens_.accept(".visible") || tokens_.accept(".extern") || tokens_.accept(".weak")) {
        continue;
      }
      if (is_space(tokens_.peek())) {
        for (Variable& declared : variables()) result.variables.push_back(std::move(declared));
      } else {
        function(result);
      }
    }
    return result;
  }

 private:
  // Hints and debugging information change no result.
  bool skip_annotation() {
    if (tokens_.peek() == ".loc" || tokens_.peek() == ".file") {
      tokens_.skip_line();
      return true;
    }
    const bool section = tokens_.accept(".section");
    if (!section && !tokens_.accept(".pragma")) return false;
    while (!tokens_.accept(section ? "}" : ";")) tokens_.take();
    return true;
  }

  Operand number() {
    const bool negative = tokens_.accept("-");
    const std::string_view word = tokens_.take();
    std::string_view digits = word;
    Operand result{.kind = Operand::kInteger};
    const int form = word.size() > 2 && word[0] == '0' ? std::tolower(word[1]) : 0;
    int base = word[0] == '0' ? 8 : 10;
    if (form == 'x' || form == 'f' || form == 'd' || form == 'b') {
      base = form == 'b' ? 2 : 16;
      digits.remove_prefix(2);
    }
    if (digits.ends_with('U')) digits.remove_suffix(1);
    const char* end = digits.data() + digits.size();
    std::from_chars_result read = std::from_chars(digits.data(), end, result.value, base);
    if (word.find('.') != std::string_view::npos) {
      double value = 0;
      read = std::from_chars(digits.data(), end, value);
      result = {.kind = Operand::kDouble, .value = std::bit_cast<uint64_t>(value)};
    }
    if (read.ec != std::errc() || read.ptr != end) {
      tokens_.fail("expected a number, found " + std::string(word));
    }
    if (form == 'd') result.kind = Operand::kDouble;
    if (!negative) return result;
    const int sign = result.kind == Operand::kDouble ? 63 : form == 'f' ? 31 : 0;
    result.value = sign ? result.value ^ (uint64_t{1} << sign) : -result.value;
    return result;
  }

  std::vector<Operand> operands_until(std::string_view end) {
    std::vector<Operand> items;
    if (tokens_.accept(end)) return items;
    do items.push_back(operand());
    while (tokens_.accept(","));
    tokens_.expect(end);
    return items;
  }

  Operand operand() {
    if (tokens_.accept("{")) return {.kind = Operand::kList, .items = operands_until("}")};
    if (tokens_.accept("(")) return {.kind = Operand::kList, .items = operands_until(")")};
    if (tokens_.accept("[")) return {.kind = Operand::kAddress, .items = operands_until("]")};
    const std::string_view first = tokens_.peek();
    const bool is_number = first == "-" || (!first.empty() && first[0] >= '0' && first[0] <= '9');
    Operand result;
    if (is_number) {
      result = number();
    } else {
      result.negated = tokens_.accept("!");
      result.name = tokens_.take();
    }
    if (result.name == "generic" && tokens_.accept("(")) {
      result.name = tokens_.take();
      tokens_.expect(")");
    }
    if (tokens_.accept("+") || tokens_.peek() == "-") result.value += number().value;
    if (tokens_.accept("|")) return {.kind = Operand::kList, .items = {result, operand()}};
    return result;
  }

  // All of a declaration before the name.
  Variable qualifiers() {
    Variable result;
    bool of_pointee = false;
    while (tokens_.peek().starts_with('.')) {
      // Inline PTX often leaves out the spaces between these.
      std::string_view words = tokens_.take();
      while (!words.empty()) {
        const std::string_view word = words.substr(0, words.find('.', 1));
        words.remove_prefix(word.size());
        if (const std::optional<Type> type = Type::named(word.substr(1))) {
          result.type = *type;
        } else if (word == ".align") {
          const uint64_t alignment = number().value;
          if (!of_pointee) result.alignment = alignment;
        } else if (word == ".ptr") {
          of_pointee = true;
        } else if (!is_space(word)) {
          tokens_.fail("unknown qualifier " + std::string(word));
        } else if (!of_pointee) {
          result.space = word.substr(1);
        }
      }
    }
    if (result.type.bits == 0) tokens_.fail("a declaration has no type");
    if (result.alignment == 0) result.alignment = result.type.bytes();
    return result;
  }

  Variable declarator(Variable result) {
    result.name = tokens_.take();
    if (tokens_.accept("<")) {
      result.numbered = number().value;
      tokens_.expect(">");
    }
    while (tokens_.accept("[")) {
      result.count *= tokens_.peek() == "]" ? 0 : number().value;
      tokens_.expect("]");
    }
    if (tokens_.accept("=")) {
      result.initial = tokens_.accept("{") ? operands_until("}") : std::vector{operand()};
      result.count = std::max<uint64_t>(result.count, result.initial.size());
    }
    return result;
  }

  std::vector<Variable> variables() {
    const Variable common = qualifiers();
    std::vector<Variable> result;
    do result.push_back(declarator(common));
    while (tokens_.accept(","));
    tokens_.expect(";");
    return result;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> result;
    if (!tokens_.accept("(") || tokens_.accept(")")) return result;
    do result.push_back(declarator(qualifiers()));
    while (tokens_.accept(","));
    tokens_.expect(")");
    return result;
  }

  std::array<uint64_t, 3> sides() {
    std::array<uint64_t, 3> result = {number().value, 1, 1};
    for (int axis = 1; axis < 3 && tokens_.accept(","); ++axis) result[axis] = number().value;
    return result;
  }

  uint64_t product() {
    const auto [x, y, z] = sides();
    return x * y * z;
  }

  void function(Module& into) {
    Function result;
    result.is_kernel = tokens_.accept(".entry");
    if (!result.is_kernel) tokens_.expect(".func");
    result.results = parameters();
    result.name = tokens_.take();
    result.parameters = parameters();
    while (!tokens_.accept("{")) {
      if (tokens_.accept(";")) return;
      if (skip_annotation()) continue;
      const std::string_view word = tokens_.take();
      if (word == ".maxntid") {
        result.most_threads = product();
      } else if (word == ".reqntid") {
        result.required_threads = product();
      } else if (word == ".minnctapersm") {
        result.least_blocks = std::max<uint64_t>(number().value, 1);
      } else if (word == ".maxnreg") {
        result.most_registers = number().value;
      } else if (word == ".reqnctapercluster") {
        result.cluster = sides();
      } else if (word == ".explicitcluster") {
        result.needs_cluster = true;
      } else if (word != ".noreturn") {
        tokens_.fail("unknown directive " + std::string(word));
      }
    }
    result.body = block();
    into.functions.push_back(std::move(result));
  }

  std::vector<Statement> block() {
    std::vector<Statement> body;
    while (!tokens_.accept("}")) {
      if (skip_annotation()) continue;
      const int line = tokens_.line();
      if (tokens_.accept("{")) {
        body.push_back({.kind = Statement::kBlock, .line = line, .body = block()});
      } else if (tokens_.peek().starts_with('.')) {
        for (const Variable& declared : variables()) {
          body.push_back({.kind = Statement::kVariable, .line = line, .variable = declared});
        }
      } else {
        body.push_back(instruction_or_label());
      }
    }
    return body;
  }

  Statement instruction_or_label() {
    Statement result{.line = tokens_.line()};
    if (tokens_.accept("@")) result.guard = operand();
    result.name = tokens_.take();
    if (tokens_.accept(":")) {
      result.kind = tokens_.accept(".branchtargets") ? Statement::kTargets : Statement::kLabel;
    }
    if (result.kind != Statement::kLabel) result.operands = operands_until(";");
    return result;
  }

  Tokens tokens_;
};

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  static const std::map<std::string_view, Type> kTypes = {
      {"pred", ptx::kPredicate},
      {"b8", {kBits, 8}},
      {"b16", {kBits, 16}},
      {"b32", kB32},
      {"b64", kB64},
      {"u8", {kUnsigned, 8}},
      {"u16", {kUnsigned, 16}},
      {"u32", {kUnsigned, 32}},
      {"u64", {kUnsigned, 64}},
      {"s8", {kSigned, 8}},
      {"s16", {kSigned, 16}},
      {"s32", {kSigned, 32}},
      {"s64", {kSigned, 64}},
      {"s16x2", {kSigned, 16, 2}},
      {"u16x2", {kUnsigned, 16, 2}},
      {"f16", kF16},
      {"f32", kF32},
      {"f64", kF64},
      {"f16x2", {kFloat, 16, 2}},
      {"bf16", {kBrainFloat, 16}},
      {"tf32", {kTensorFloat, 32}},
      {"bf16x2", {kBrainFloat, 16, 2}},
  };
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

Module parse(std::string_view text) { return Parser(text).module(); }

}  // namespace simulator::ptx
