#include "cli/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <iostream>

#include "cli/commands.h"
#include "cli/values.h"
#include "jit/target.h"
#include "support/build_id.h"

namespace kiln::cli {
namespace {

namespace po = boost::program_options;
using Strings = std::vector<std::string>;

constexpr unsigned kHelpWidth = 100;

struct Command {
  std::string_view name;
  std::string_view synopsis;
  std::string_view summary;
  std::string_view details;
  Handler handler;
};

constexpr std::array<Command, 6> kCommands = {{
    {"run", "FILE --in NAME=PATH.npy ... --out NAME=PATH.npy ... [--tune 10s]",
     "Run a program on arrays in files",
     "Sizes come from the input files, then from --size. If anything fails, no file is written.\n\n"
     "  kiln run matmul.kiln --in A=a.npy --in B=b.npy --out C=c.npy",
     run_command},
    {"tune", "FILE ... [--size NAME=N ...] [--budget 10s]",
     "Search for the fastest schedule, and keep it in the cache",
     "run and bench then use the winner. Ctrl-C ends the search, and keeps the best so far.\n\n"
     "  kiln tune matmul.kiln --size M=512 --budget 30s",
     tune_command},
    {"bench", "FILE [--size NAME=N ...]", "Time a program on random data",
     "It uses the tuned schedule if the cache has one.\n\n"
     "  kiln bench matmul.kiln --threads 1",
     bench_command},
    {"explain", "FILE [--size NAME=N ...]", "Show a program's schedule, loops and workspace",
     "It describes the kernel that bench would time. For CUDA it adds the source, and each "
     "kernel's\n"
     "registers, spills and shared memory; with an architecture as the target it needs no GPU.\n\n"
     "  kiln explain matmul.kiln --target neon --asm\n"
     "  kiln explain matmul.kiln --target sm_90",
     explain_command},
    {"devices", "[--json]", "List the devices that kernels can run on",
     "If CUDA cannot be used, it says why.", devices_command},
    {"cache", "list", "List the tuned schedules in the cache",
     "The cache is one file. Removing it costs only the tuning and compiling that it held.",
     cache_command},
}};

void print_overview() {
  std::cout << "Kiln compiles tensor programs into fused, tuned kernels.\n\n"
               "Usage: kiln COMMAND [OPTION ...]\n\nCommands:\n";
  for (const Command& command : kCommands) {
    std::cout << fmt::format("  {:<9} {}\n", command.name, command.summary);
  }
  std::cout << "\n'kiln COMMAND --help' describes a command, and 'kiln --version' this build.\n";
}

// An option whose value is passed to `take`.
template <typename Value = std::string, typename Take>
po::typed_value<Value>* value(const char* name, Take take) {
  return po::value<Value>()->value_name(name)->notifier(take);
}

void add_own_options(po::options_description& options, std::string_view command, Request& request) {
  auto add = options.add_options();
  const auto budget = [&](const char* option) {
    return value("TIME", [&request, option](const std::string& text) {
      request.budget = parse_duration(option, text);
    });
  };
  const auto files = [](const char* option, std::vector<NamedFile>& list) {
    return value<Strings>("NAME=PATH", [&list, option](const Strings& assignments) {
      list = parse_named_files(option, assignments);
    });
  };

  if (command == "run") {
    add("in", files("--in", request.inputs), "an input, from a .npy file");
    add("out", files("--out", request.outputs), "an output to write, as a .npy file");
    add("tune", budget("--tune"), "tune for this long first, unless that has been done");
  }
  if (command == "tune") {
    add("budget", budget("--budget")->default_value("10s", ""),
        "how long to search, for each program (default: 10s)");
    add("retune", po::bool_switch(&request.retune),
        "search even if the cache has the winner of as long a search");
  }
  if (command == "explain") {
    add("llvm", po::bool_switch(&request.llvm), "show the generated LLVM IR too");
    add("asm", po::bool_switch(&request.assembly), "show the generated assembly or PTX too");
  }
  if (command != "cache" && command != "devices") {
    add("size",
        value<Strings>("NAME=N", [&](const Strings& all) { request.sizes = parse_sizes(all); }),
        "the value of a size, in place of the declared one");
    add("schedule",
        value("FILE", [&](const auto& text) { request.schedule = parse_path("--schedule", text); }),
        "a schedule to follow; the compiler fills in what it leaves open");
    add("target", value("NAME", [&](const auto& text) { request.target = parse_target(text); }),
        "the instruction set: host (default), sse2, avx2, avx512 or neon; or an architecture for "
        "CUDA, such as sm_90");
    add("tf32", po::bool_switch(&request.tf32),
        "let a GPU round the operands of f32 products to TF32");
  }
}

void add_common_options(po::options_description& options, Request& request) {
  auto add = options.add_options();
  add("device", value("DEVICE", [&](const auto& text) { request.device = parse_device(text); }),
      "cpu (default), cuda or cuda:N");
  add("threads", value("N", [&](const auto& text) { request.threads = parse_threads(text); }),
      "how many threads to use (default: all that this process may)");
  add("cache",
      value("PATH", [&](const auto& text) { request.cache = parse_path("--cache", text); }),
      "the cache file (default: $KILN_CACHE, then $XDG_CACHE_HOME/kiln/cache.db, then "
      "~/.cache/kiln/cache.db)");
  add("json", po::bool_switch(&request.json), "print each result as one line of JSON");
  add("help,h", "show this help");
}

void check_operands(const Command& command, const Strings& operands) {
  if (command.name == "cache") {
    if (operands != Strings{"list"}) throw UsageError("cache takes one action: list");
  } else if (command.name == "devices") {
    if (!operands.empty()) throw UsageError(fmt::format("devices takes no '{}'", operands[0]));
  } else if (operands.empty()) {
    throw UsageError(fmt::format("{} needs a program's file", command.name));
  } else if (operands.size() > 1 && command.name != "tune") {
    throw UsageError(fmt::format("{} takes one program's file, but got '{}' and '{}'", command.name,
                                 operands[0], operands[1]));
  }
}

Invocation parse_command(const Command& command, const Strings& arguments) {
  Request request;
  po::options_description options("Options", kHelpWidth);
  add_own_options(options, command.name, request);
  add_common_options(options, request);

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
    return {};
  }
  po::notify(given);
  check_operands(command, request.operands);
  if (cuda::is_architecture(request.target) && !given.contains("device")) {
    request.device = Device::cuda();
  }
  if (request.llvm && request.device != Device::cpu()) {
    throw UsageError("--llvm is for the cpu; for CUDA, the source is always shown");
  }
  return {command.handler, std::move(request)};
}

}  // namespace

Invocation parse_arguments(const Strings& arguments) {
  if (arguments.empty()) throw UsageError("a command is needed.\nTry 'kiln --help'.");
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview();
    return {};
  }
  if (name == "--version") {
    std::cout << fmt::format("kiln {} (LLVM {})\n", version(), cpu::llvm_version());
    return {};
  }

  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) {
    std::string names;
    for (const Command& known : kCommands)
      names += fmt::format("{}{}", names.empty() ? "" : ", ", known.name);
    throw UsageError(fmt::format("there is no command '{}'. The commands are {}.", name, names));
  }
  try {
    return parse_command(*command, {arguments.begin() + 1, arguments.end()});
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}\nUsage: kiln {} {}\nTry 'kiln {} --help'.", error.what(), name,
                                 command->synopsis, name));
  }
}

}  // namespace kiln::cli
