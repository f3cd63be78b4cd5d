#include "tuner/measure/measurer.h"

namespace kiln::tuner {

void put_wholes(Message& message, std::span<const WholeCode> wholes) {
  message.put(wholes.size());
  for (const WholeCode& whole : wholes) message.put(whole.parts, whole.one_kernel);
}

std::vector<WholeCode> take_wholes(Message& message) {
  std::vector<WholeCode> wholes(message.take<std::size_t>());
  for (WholeCode& whole : wholes)
    whole = {message.take<std::vector<std::string_view>>(), message.take<std::string_view>()};
  return wholes;
}

void Measurer::compare_all(std::span<const Comparison> comparisons, const OnResult& on_result) {
  for (std::size_t place = 0; place < comparisons.size(); ++place) {
    on_result(place, compare(*this, comparisons[place]));
  }
}

}  // namespace kiln::tuner
