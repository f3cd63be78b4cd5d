#include "export/features.h"

#include <array>
#include <span>

namespace kiln::exporting {
namespace {

// As kiln_feature_word() numbers them, in runtime/x86_64.c and runtime/aarch64.c.
enum X86Word : std::uint8_t {
  kLeaf1Ecx,
  kLeaf7Ebx,
  kLeaf7Ecx,
  kLeaf7Edx,
  kSubleaf1Eax,
  kSubleaf1Edx,
  kExtendedEcx,
  kSavedRegisters
};
enum ArmWord : std::uint8_t { kHwcap, kHwcap2 };

struct Feature {
  /// LLVM's.
  std::string_view name;
  int word;
  int bit;
};

constexpr auto kX86Features = std::to_array<Feature>({
    {"sse3", kLeaf1Ecx, 0},           {"ssse3", kLeaf1Ecx, 9},       {"sse4.1", kLeaf1Ecx, 19},
    {"sse4.2", kLeaf1Ecx, 20},        {"popcnt", kLeaf1Ecx, 23},     {"cx16", kLeaf1Ecx, 13},
    {"movbe", kLeaf1Ecx, 22},         {"xsave", kLeaf1Ecx, 26},      {"sahf", kExtendedEcx, 0},
    {"lzcnt", kExtendedEcx, 5},       {"bmi", kLeaf7Ebx, 3},         {"bmi2", kLeaf7Ebx, 8},
    {"avx", kLeaf1Ecx, 28},           {"avx2", kLeaf7Ebx, 5},        {"fma", kLeaf1Ecx, 12},
    {"f16c", kLeaf1Ecx, 29},          {"avx512f", kLeaf7Ebx, 16},    {"avx512bw", kLeaf7Ebx, 30},
    {"avx512cd", kLeaf7Ebx, 28},      {"avx512dq", kLeaf7Ebx, 17},   {"avx512vl", kLeaf7Ebx, 31},
    {"avx512vbmi", kLeaf7Ecx, 1},     {"avx512vbmi2", kLeaf7Ecx, 6}, {"avx512vnni", kLeaf7Ecx, 11},
    {"avx512bf16", kSubleaf1Eax, 5},  {"avx512fp16", kLeaf7Edx, 23}, {"avxvnni", kSubleaf1Eax, 4},
    {"avxvnniint8", kSubleaf1Edx, 4}, {"gfni", kLeaf7Ecx, 8},        {"amx-tile", kLeaf7Edx, 24},
    {"amx-int8", kLeaf7Edx, 25},
});

constexpr auto kArmFeatures = std::to_array<Feature>({
    {"neon", kHwcap, 1},
    {"fullfp16", kHwcap, 10},
    {"dotprod", kHwcap, 20},
    {"i8mm", kHwcap2, 13},
    {"bf16", kHwcap2, 14},
});

std::vector<Feature> features_of(const cpu::Target& target) {
  const bool is_arm = target.isa == cpu::Isa::neon;
  std::vector<Feature> found;
  for (const Feature& feature : is_arm ? std::span<const Feature>(kArmFeatures) : kX86Features) {
    if (has_feature(target, feature.name)) found.push_back(feature);
  }
  return found;
}

}  // namespace

cpu::Target with_checkable_features(cpu::Target target) {
  std::string features = target.isa == cpu::Isa::neon ? "+fp-armv8" : "+sse2";
  for (const std::string& name : feature_names(target)) features += ",+" + name;
  target.features = features;
  return target;
}

std::vector<std::string> feature_names(const cpu::Target& target) {
  std::vector<std::string> names;
  for (const Feature& feature : features_of(target)) names.emplace_back(feature.name);
  return names;
}

Table feature_table(const cpu::Target& target) {
  Table table = {"Feature"};
  for (const auto& [name, word, bit] : features_of(target))
    table.rows.push_back({std::string(name), word, std::int64_t{1} << bit});
  if (has_feature(target, "avx"))
    table.rows.push_back({"the system's support for AVX", std::int64_t{kSavedRegisters}, 0x06});
  if (has_feature(target, "avx512f"))
    table.rows.push_back({"the system's support for AVX-512", std::int64_t{kSavedRegisters}, 0xe0});
  return table;
}

}  // namespace kiln::exporting
