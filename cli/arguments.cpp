#include "cli/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <iostream>

#include "cli/catalogue.h"

namespace kiln::cli {
namespace {

namespace po = boost::program_options;
using Strings = std::vector<std::string>;

constexpr unsigned kHelpWidth = 100;

void print_overview(const std::vector<Command>& commands) {
  std::cout << "Kiln compiles tensor programs into fused, tuned kernels.\n\n"
               "Usage: kiln COMMAND [OPTION ...]\n\nCommands:\n";
  for (const Command& command : commands) {
    std::cout << fmt::format("  {:<9} {}\n", command.name, command.summary);
  }
  std::cout << "\n'kiln COMMAND --help' describes a command, and 'kiln --version' this build.\n";
}

const po::value_semantic* semantic_of(const Option& option) {
  const auto& take = option.take;
  if (option.kind == Option::Kind::flag) {
    return po::bool_switch()->notifier([take](bool given) {
      if (given) take({});
    });
  }
  if (option.kind == Option::Kind::repeated) {
    return po::value<Strings>()->value_name(option.placeholder)->notifier(take);
  }
  return po::value<std::string>()
      ->value_name(option.placeholder)
      ->notifier([take](const std::string& text) { take({text}); });
}

bool takes_programs(const Command& command) {
  return command.operands == Operands::program || command.operands == Operands::programs;
}

po::options_description options_of(const Command& command, Request& request) {
  po::options_description described("Options", kHelpWidth);
  const auto add = [&](const std::vector<Option>& options) {
    for (const Option& option : options) {
      described.add_options()(option.name.c_str(), semantic_of(option), option.help.c_str());
    }
  };
  add(command.options);
  if (command.operands != Operands::none) add(kernel_options(request));
  add(common_options(request));
  described.add_options()("help,h", "show this help");
  return described;
}

void check_operands(const Command& command, const Strings& operands) {
  if (command.operands == Operands::none && !operands.empty()) {
    throw UsageError(fmt::format("{} takes no '{}'", command.name, operands[0]));
  }
  if (takes_programs(command) && operands.empty()) {
    throw UsageError(fmt::format("{} needs a program's file", command.name));
  }
  if (command.operands == Operands::program && operands.size() > 1) {
    throw UsageError(fmt::format("{} takes one program's file, but got '{}' and '{}'", command.name,
                                 operands[0], operands[1]));
  }
}

void parse_and_run(const Command& command, const Strings& arguments) {
  Request request;
  const po::options_description options = options_of(command, request);
  po::variables_map given;
  try {
    // An abbreviation would stop working when a later release adds an option.
    constexpr int kStyle =
        po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    const po::parsed_options parsed =
        po::command_line_parser(arguments).options(options).style(kStyle).run();
    po::store(parsed, given);
    request.operands = po::collect_unrecognized(parsed.options, po::include_positional);
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
  if (given.contains("help")) {
    std::cout << fmt::format("Usage: kiln {} {}\n\n{}.\n{}\n\n", command.name, command.synopsis,
                             command.summary, command.details)
              << options;
    return;
  }
  po::notify(given);
  check_operands(command, request.operands);
  if (!given.contains("device")) request.device = default_device(request.target);
  command.run(request);
}

}  // namespace

void dispatch(const Strings& arguments) {
  if (arguments.empty()) throw UsageError("a command is needed.\nTry 'kiln --help'.");
  const std::vector<Command> commands = all_commands();
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview(commands);
    return;
  }
  if (name == "--version") {
    std::cout << version_line() << '\n';
    return;
  }

  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    std::string names;
    for (const Command& known : commands)
      names += fmt::format("{}{}", names.empty() ? "" : ", ", known.name);
    throw UsageError(fmt::format("there is no command '{}'. The commands are {}.", name, names));
  }
  try {
    parse_and_run(*command, {arguments.begin() + 1, arguments.end()});
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}\nUsage: kiln {} {}\nTry 'kiln {} --help'.", error.what(), name,
                                 command->synopsis, name));
  }
}

}  // namespace kiln::cli
