// Telling equal names apart.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace kiln {

class UniqueNames {
 public:
  /// Takes `name` if it is free.
  bool try_take(const std::string& name) { return taken_.insert(name).second; }

  /// Takes the first free one of `name`, `name_2`, `name_3`...
  std::string take(const std::string& name) {
    std::string unique = name;
    int& tried = tried_[name];
    while (!try_take(unique)) unique = name + "_" + std::to_string(++tried + 1);
    return unique;
  }

  [[nodiscard]] bool has(const std::string& name) const { return taken_.contains(name); }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> tried_;
};

}  // namespace kiln
