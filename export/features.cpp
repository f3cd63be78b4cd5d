#include "export/features.h"

#include <array>
#include <span>

#include "export/runtime/cpu_features.h"

namespace kiln::exporting {
namespace {

struct Feature {
  /// LLVM's.
  std::string_view name;
  KilnFeatureWord word;
  int bit;
};

constexpr auto kX86Features = std::to_array<Feature>({
    {"sse3", KILN_LEAF_1_ECX, 0},          {"ssse3", KILN_LEAF_1_ECX, 9},
    {"sse4.1", KILN_LEAF_1_ECX, 19},       {"sse4.2", KILN_LEAF_1_ECX, 20},
    {"popcnt", KILN_LEAF_1_ECX, 23},       {"cx16", KILN_LEAF_1_ECX, 13},
    {"movbe", KILN_LEAF_1_ECX, 22},        {"xsave", KILN_LEAF_1_ECX, 26},
    {"sahf", KILN_EXTENDED_ECX, 0},        {"lzcnt", KILN_EXTENDED_ECX, 5},
    {"bmi", KILN_LEAF_7_EBX, 3},           {"bmi2", KILN_LEAF_7_EBX, 8},
    {"avx", KILN_LEAF_1_ECX, 28},          {"avx2", KILN_LEAF_7_EBX, 5},
    {"fma", KILN_LEAF_1_ECX, 12},          {"f16c", KILN_LEAF_1_ECX, 29},
    {"avx512f", KILN_LEAF_7_EBX, 16},      {"avx512bw", KILN_LEAF_7_EBX, 30},
    {"avx512cd", KILN_LEAF_7_EBX, 28},     {"avx512dq", KILN_LEAF_7_EBX, 17},
    {"avx512vl", KILN_LEAF_7_EBX, 31},     {"avx512vbmi", KILN_LEAF_7_ECX, 1},
    {"avx512vbmi2", KILN_LEAF_7_ECX, 6},   {"avx512vnni", KILN_LEAF_7_ECX, 11},
    {"avx512bf16", KILN_SUBLEAF_1_EAX, 5}, {"avx512fp16", KILN_LEAF_7_EDX, 23},
    {"avxvnni", KILN_SUBLEAF_1_EAX, 4},    {"avxvnniint8", KILN_SUBLEAF_1_EDX, 4},
    {"gfni", KILN_LEAF_7_ECX, 8},          {"amx-tile", KILN_LEAF_7_EDX, 24},
    {"amx-int8", KILN_LEAF_7_EDX, 25},
});

constexpr auto kArmFeatures = std::to_array<Feature>({
    {"neon", KILN_HWCAP, 1},
    {"fullfp16", KILN_HWCAP, 10},
    {"dotprod", KILN_HWCAP, 20},
    {"i8mm", KILN_HWCAP2, 13},
    {"bf16", KILN_HWCAP2, 14},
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
    table.rows.push_back({std::string(name), std::int64_t{word}, std::int64_t{1} << bit});
  if (has_feature(target, "avx"))
    table.rows.push_back(
        {"the system's support for AVX", std::int64_t{KILN_SAVED_REGISTERS}, 0x06});
  if (has_feature(target, "avx512f"))
    table.rows.push_back(
        {"the system's support for AVX-512", std::int64_t{KILN_SAVED_REGISTERS}, 0xe0});
  return table;
}

}  // namespace kiln::exporting
