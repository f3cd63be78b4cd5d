// Text to a Schedule, by saying each verb that it finds.
#include <kiln/schedule.h>

#include <algorithm>
#include <limits>

#include "dsl/lexer.h"
#include "schedules/access.h"

namespace kiln {
namespace schedules {
namespace {

constexpr std::string_view kVerbs =
    "block, tile, order, parallel, serial, persistent, transient, cluster, vectorize, scalar, "
    "unroll, split, stage, stage_once, read_in_place, write_past_cache, write_to_cache, inlined, "
    "fuse_into and in_memory";

class Parser {
 public:
  Parser(std::string_view text, std::string_view file) : lexer_(text, file) {}

  Schedule parse() && {
    version();
    Directives directives{statements()};
    while (lexer_.accept("part")) {
      std::string fingerprint = part_name();
      directives.parts.push_back({std::move(fingerprint), statements()});
    }
    return schedule_from(std::move(directives));
  }

 private:
  /// Text without the line is of version 1.
  void version() {
    if (!lexer_.at("kiln") || lexer_.peek(1).text != "schedule") return;
    lexer_.next();
    lexer_.next();
    const Place place = lexer_.peek().place;
    const std::int64_t version = lexer_.expect_integer("the version");
    if (version < 1 || version > kTextVersion) {
      fail_at(place, ErrorCode::syntax,
              "the schedule is of version {}, but this Kiln reads 1 to {}", version, kTextVersion);
    }
    lexer_.expect_newline();
  }

  /// Up to the next section. A tensor that is called `part` has a dot after it.
  std::vector<StageDirectives> statements() {
    schedule_ = {};
    while (!lexer_.at(Token::Kind::end) &&
           !(lexer_.at("part") && lexer_.peek(1).kind == Token::Kind::name))
      statement();
    return directives_of(schedule_).stages;
  }

  std::string part_name() {
    const Token& name = lexer_.next();
    const std::string_view text = name.text;
    if (text.size() < 2 || text[0] != 'p' ||
        text.find_first_not_of("0123456789abcdef", 1) != std::string_view::npos) {
      fail_at(name.place, ErrorCode::syntax,
              "'{}' is not the name of a part, which is p and the start of its fingerprint", text);
    }
    lexer_.expect_newline();
    return std::string(text.substr(1));
  }

  void statement() {
    Place place = lexer_.peek().place;
    const StageName stage = Access::name(tensor());
    if (!accept_dot()) lexer_.fail_expecting("'.' and a verb");
    do {
      const Token& name = lexer_.expect_name("a verb");
      lexer_.expect("(");
      verb(name, schedule_[Access::tensor(stage, to_string(place))]);
      lexer_.expect(")");
      place = lexer_.peek(lexer_.at(Token::Kind::newline) ? 2 : 1).place;
    } while (accept_dot());
    lexer_.expect_newline();
  }

  /// A line that begins with a dot continues the one before.
  bool accept_dot() {
    if (lexer_.at(Token::Kind::newline) && lexer_.peek(1).text == ".") lexer_.next();
    return lexer_.accept(".");
  }

  void verb(const Token& token, StageSchedule stage) {
    const std::string_view name = token.text;
    if (name == "block") {
      const Axis along = axis_and_comma();
      stage.block(along, list(&Parser::choice));
    } else if (name == "tile") {
      const Axis along = axis_and_comma();
      stage.tile(along, choice());
    } else if (name == "unroll") {
      const Axis along = axis_and_comma();
      stage.unroll(along, choice());
    } else if (name == "split") {
      const Axis along = axis_and_comma();
      stage.split(along, choice());
    } else if (name == "cluster") {
      const Axis along = axis_and_comma();
      stage.cluster(along, choice());
    } else if (name == "order") {
      stage.order(list(&Parser::axis));
    } else if (name == "parallel") {
      stage.parallel(list(&Parser::axis));
    } else if (name == "vectorize") {
      stage.vectorize(axis());
    } else if (name == "serial") {
      stage.serial();
    } else if (name == "persistent") {
      stage.persistent();
    } else if (name == "transient") {
      stage.transient();
    } else if (name == "scalar") {
      stage.scalar();
    } else if (name == "write_past_cache") {
      stage.write_past_cache();
    } else if (name == "write_to_cache") {
      stage.write_to_cache();
    } else if (name == "inlined") {
      stage.inlined();
    } else if (name == "in_memory") {
      stage.in_memory();
    } else if (name == "fuse_into") {
      const TensorName consumer = tensor();
      const StageOptions given = options(name, {"at", "level"});
      stage.fuse_into(consumer, {.at = given.at, .level = given.level});
    } else if (name == "stage") {
      const TensorName read = tensor();
      stage.stage(read, options(name, {"at", "level", "along"}));
    } else if (name == "stage_once") {
      const TensorName read = tensor();
      stage.stage_once(read, {.along = options(name, {"along"}).along});
    } else if (name == "read_in_place") {
      const TensorName read = tensor();
      stage.read_in_place(read, {.along = options(name, {"along"}).along});
    } else {
      fail_at(token.place, ErrorCode::syntax, "'{}' is not a verb; the verbs are {}", name, kVerbs);
    }
  }

  StageOptions options(std::string_view verb, std::vector<std::string_view> unsaid) {
    std::string legal;
    for (const std::string_view name : unsaid) {
      legal += fmt::format("{}{}=", legal.empty() ? "" : ", ", name);
    }
    StageOptions options;
    while (lexer_.accept(",")) {
      const Token& name = lexer_.expect_name("an option");
      if (std::erase(unsaid, name.text) == 0) {
        fail_at(name.place, ErrorCode::syntax, "unexpected '{}': {} takes at most one each of {}",
                name.text, verb, legal);
      }
      lexer_.expect("=");
      if (name.text == "level") {
        options.level = small_integer("a level");
      } else {
        (name.text == "at" ? options.at : options.along) = axis();
      }
    }
    return options;
  }

  /// One or more, with or without the braces that C++ allows.
  template <typename Item>
  std::vector<Item> list(Item (Parser::*item)()) {
    const bool braced = lexer_.accept("{");
    std::vector<Item> items = {(this->*item)()};
    while (lexer_.accept(",")) items.push_back((this->*item)());
    if (braced) lexer_.expect("}");
    return items;
  }

  TensorName tensor() {
    const std::string place = to_string(lexer_.peek().place);
    if (lexer_.accept("%")) return Access::tensor({.number = small_integer("a number")}, place);
    return Access::tensor({.name = std::string(lexer_.expect_name("a tensor's name").text)}, place);
  }

  Axis axis() {
    if (lexer_.at(Token::Kind::name)) return std::string(lexer_.next().text);
    return small_integer("an axis, by name or by position");
  }

  Axis axis_and_comma() {
    Axis result = axis();
    lexer_.expect(",");
    return result;
  }

  Choice choice() {
    const std::string place = to_string(lexer_.peek().place);
    if (!lexer_.accept("one_of")) return value();
    lexer_.expect("(");
    const std::vector<Choice> values = list(&Parser::value);
    lexer_.expect(")");
    return Access::choice(values, place);
  }

  Choice value() {
    if (lexer_.accept("whole")) return whole;
    const std::string place = to_string(lexer_.peek().place);
    return Access::choice(lexer_.expect_integer("a positive whole number"), place);
  }

  int small_integer(std::string_view what) {
    const Place place = lexer_.peek().place;
    const std::int64_t value = lexer_.expect_integer(what);
    if (value > std::numeric_limits<int>::max()) {
      fail_at(place, ErrorCode::syntax, "{} is too large for {}", value, what);
    }
    return static_cast<int>(value);
  }

  Lexer lexer_;
  Schedule schedule_;
};

}  // namespace

Directives parse_directives(std::string_view text, std::string_view file) {
  return directives_of(parse_schedule(text, file));
}

}  // namespace schedules

Schedule parse_schedule(std::string_view text, std::string_view file) {
  return schedules::Parser(text, file).parse();
}

}  // namespace kiln
