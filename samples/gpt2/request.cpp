#include "request.h"

#include <getopt.h>

#include <charconv>
#include <climits>
#include <cstdlib>
#include <iostream>
#include <string_view>

namespace gpt2 {
namespace {

constexpr std::string_view kHelp = R"(Usage: gpt2 FOLDER [PROMPT] [OPTION...]

Continues PROMPT with the model in FOLDER, which scripts/get-gpt2 can download.

  --tokens N        The most to write (64)
  --temperature T   From 0.01 to 100. Without it, the likeliest token is always taken
  --seed N          For the same random text again
  --int8, --int4    Quantise the weights
  --device D        cpu, cuda or cuda:N
  --threads N       For the cpu (all)
  --tune[=SECONDS]  Search this long (10) for each of three kernels. Later runs use the winners
)";

[[noreturn]] void refuse(const auto&... complaint) {
  (std::cerr << ... << complaint) << "See gpt2 --help.\n";
  std::exit(2);
}

template <typename Number>
Number number(std::string_view name, std::string_view text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size() && least <= value && value <= most)
    return value;
  refuse("gpt2: ", name, " takes a number from ", least, " to ", most, ", not '", text, "'\n");
}

kiln::Device device(std::string_view name) {
  if (name == "cpu") return kiln::Device::cpu();
  if (name == "cuda") return kiln::Device::cuda();
  if (name.starts_with("cuda:")) return kiln::Device::cuda(number("cuda:", name.substr(5), 0, 255));
  refuse("gpt2: --device takes cpu, cuda or cuda:N, not '", name, "'\n");
}

}  // namespace

Request request_from(int argc, char** argv) {
  const option flags[] = {{"tokens", required_argument, nullptr, 'n'},
                          {"temperature", required_argument, nullptr, 't'},
                          {"seed", required_argument, nullptr, 's'},
                          {"int8", no_argument, nullptr, '8'},
                          {"int4", no_argument, nullptr, '4'},
                          {"device", required_argument, nullptr, 'd'},
                          {"threads", required_argument, nullptr, 'j'},
                          {"tune", optional_argument, nullptr, 'u'},
                          {"help", no_argument, nullptr, 'h'},
                          {}};
  Request request;
  Options& options = request.options;
  for (int flag = 0; (flag = getopt_long(argc, argv, "h", flags, nullptr)) != -1;) {
    switch (flag) {
      case 'n': request.tokens = number("--tokens", optarg, 0, INT_MAX); break;
      case 't': request.temperature = number("--temperature", optarg, 0.01F, 100.0F); break;
      case 's': request.seed = number("--seed", optarg, 0U, UINT_MAX); break;
      case '8': options.precision = Precision::int8; break;
      case '4': options.precision = Precision::int4; break;
      case 'd': options.device = device(optarg); break;
      case 'j': options.threads = number("--threads", optarg, 1, 1024); break;
      case 'u': options.tuning = Seconds(optarg ? number("--tune", optarg, 0.01, 1e5) : 10); break;
      case 'h': std::cout << kHelp << std::flush; std::exit(0);
      default: refuse("");  // getopt_long has said why.
    }
  }
  if (optind == argc) refuse("gpt2: name the model's folder\n");
  if (optind + 2 < argc) refuse("gpt2: the prompt must be one argument, so put it in quotes\n");
  request.folder = argv[optind];
  if (optind + 1 < argc) request.prompt = argv[optind + 1];
  return request;
}

}  // namespace gpt2
