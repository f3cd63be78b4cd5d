#include "tests/programs/random_convnet.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

namespace kiln::testing {
namespace {

using Extents = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

struct Image {
  std::string name;
  std::int64_t channels;
  Extents sides;
};

// The indices of a tensor that is being defined.
struct Point {
  std::string channel;
  Texts place;
};

class ConvnetWriter {
 public:
  ConvnetWriter(std::uint64_t seed, Channels channels) : random_(seed), channels_(channels) {}

  RandomProgram run() && {
    const std::int64_t batch = pick({1, 1, 2});
    result_.sizes = {batch};
    const std::int64_t rank = pick({1, 2, 2, 2, 3});
    Image image{"X", pick({3, 8, 12}), {}};
    for (int n = 0; n < rank; ++n) image.sides.push_back(pick({3, 5, 7}) * (rank == 1 ? 3 : 1));
    Extents shape = image.sides;
    shape.insert(channels_ == Channels::first ? shape.begin() : shape.end(), image.channels);
    inputs_ = fmt::format("size B = {}\nindex n < B\ninput X: f32[B, {}]\n", batch,
                          fmt::join(shape, ", "));
    shape.insert(shape.begin(), batch);
    add_array(shape, -2, 2);

    // Padding is skipped only where there are many channels.
    image = normalise(convolve(image, pick({8, 16, 20, rank < 3 ? 64 : 8}), 1, pick({1, 3}), 1));
    for (std::int64_t layers = pick({1, 2, 3}); layers > 0; --layers) image = layer(image);
    if (pick({0, 0, 1}) == 1) {
      body_ += fmt::format("output {}\n", image.name);
    } else {
      const Point at = point(image);
      body_ += fmt::format("Y(n, {}) = sum({{{}}}, {})\noutput Y\n", at.channel,
                           fmt::join(at.place, ", "), read(image, at));
    }
    result_.text = inputs_ + body_;
    return std::move(result_);
  }

 private:
  std::int64_t pick(std::initializer_list<std::int64_t> options) {
    return options.begin()[random_() % options.size()];
  }

  Image layer(const Image& x) {
    const std::int64_t kind = pick({0, 1, 2, 3, 4, 5, 6});
    const std::int64_t stride = pick({1, 1, 2});
    const std::int64_t width = pick({8, 12, 20});
    const std::int64_t window = pick({1, 3, 3, x.sides.size() < 3 ? 5 : 2});
    switch (kind) {
      case 0: return normalise(convolve(x, width, 1, window, stride));
      case 1: return normalise(convolve(x, x.channels, x.channels, window, stride));
      case 2: return convolve(x, 2 * width, pick({2, 4}), window, stride);
      case 3: return pool(x, stride);
      case 4: return join(x, convolve(x, width, 1, 3, 1));
      case 5: return add(x, normalise(convolve(x, x.channels, 1, 1, 1)));
      default: return x.sides.size() < 3 && x.sides.back() < 8 ? upsample(x) : pool(x, 2);
    }
  }

  void add_array(const Extents& shape, int least, int most) {
    for (float& value : result_.inputs.emplace_back(f32, Dims(shape)).values<float>())
      value = static_cast<float>(least + static_cast<int>(random_() % (most - least + 1)));
  }

  std::string constant(const Extents& shape, int least, int most) {
    add_array(shape, least, most);
    std::string name = fmt::format("W{}", ++names_);
    inputs_ += fmt::format("input const {}: f32[{}]\n", name, fmt::join(shape, ", "));
    return name;
  }

  std::string index(std::int64_t extent) {
    std::string name = fmt::format("i{}", ++names_);
    body_ += fmt::format("index {} < {}\n", name, extent);
    return name;
  }

  Point point(const Image& image) {
    Point at{index(image.channels), {}};
    for (const std::int64_t side : image.sides) at.place.push_back(index(side));
    return at;
  }

  [[nodiscard]] std::string read(const Image& image, Point at) const {
    at.place.insert(channels_ == Channels::first ? at.place.begin() : at.place.end(), at.channel);
    return fmt::format("{}(n, {})", image.name, fmt::join(at.place, ", "));
  }

  Image define(Image image, const Point& at, const std::string& value) {
    image.name = fmt::format("T{}", ++names_);
    body_ += fmt::format("{} = {}\n", read(image, at), value);
    return image;
  }

  [[nodiscard]] std::string read_padded(const Image& x, Point at, std::int64_t border,
                                        const char* filler) const {
    Texts tests;
    for (std::size_t n = 0; n < at.place.size(); ++n) {
      at.place[n] += fmt::format(" - {}", border);
      tests.push_back(fmt::format("{0} >= 0 && {0} < {1}", at.place[n], x.sides[n]));
    }
    return fmt::format("where({}, {}, {})", fmt::join(tests, " && "), read(x, at), filler);
  }

  // The padding is a tensor of its own, or is written where it is read.
  std::string read_window(const Image& x, const Point& at, std::int64_t border,
                          const char* filler) {
    if (border == 0) return read(x, at);
    if (pick({0, 0, 1}) == 1) return read_padded(x, at, border, filler);
    Image padded = x;
    for (std::int64_t& side : padded.sides) side += 2 * border;
    const Point own = point(padded);
    return read(define(padded, own, read_padded(x, own, border, filler)), at);
  }

  struct Window {
    Image result;
    Point at;
    Texts taps;
    Texts place;
  };

  Window slide(const Image& x, std::int64_t channels, std::int64_t side, std::int64_t stride) {
    Window window{{"", channels, x.sides}, {}, {}, {}};
    for (std::int64_t& extent : window.result.sides)
      extent = (extent + side / 2 * 2 - side) / stride + 1;
    window.at = point(window.result);
    for (const std::string& outer : window.at.place) {
      window.taps.push_back(index(side));
      window.place.push_back(fmt::format("{} * {} + {}", stride, outer, window.taps.back()));
    }
    return window;
  }

  Image convolve(const Image& x, std::int64_t filters, std::int64_t groups, std::int64_t side,
                 std::int64_t stride) {
    const std::int64_t depth = x.channels / groups;
    const auto [result, at, taps, place] = slide(x, filters, side, stride);
    Extents shape(2 + taps.size(), side);
    shape[0] = filters;
    shape[1] = depth;
    const std::string filter = constant(shape, -1, 1);
    const std::string c = index(depth);
    const std::string channel =
        groups == 1 ? c : fmt::format("{} / {} * {} + {}", at.channel, filters / groups, depth, c);
    const std::string pixel = read_window(x, {channel, place}, side / 2, "0");
    return define(result, at,
                  fmt::format("sum({{{0}, {1}}}, {2} * {3}({4}, {0}, {1}))", c,
                              fmt::join(taps, ", "), pixel, filter, at.channel));
  }

  Image pool(const Image& x, std::int64_t stride) {
    const auto [result, at, taps, place] = slide(x, x.channels, 3, stride);
    const std::string pixel = read_window(x, {at.channel, place}, 1, "-inf");
    return define(result, at, fmt::format("max_over({{{}}}, {})", fmt::join(taps, ", "), pixel));
  }

  Image normalise(const Image& x) {
    const Point at = point(x);
    const std::string mean = constant({x.channels}, -2, 2);
    const std::string variance = constant({x.channels}, 1, 9);
    return define(x, at,
                  fmt::format("relu(({0} - {2}({1})) / sqrt({3}({1}) + 0.25))", read(x, at),
                              at.channel, mean, variance));
  }

  Image add(const Image& a, const Image& b) {
    const Point at = point(a);
    return define(a, at, read(a, at) + " + " + read(b, at));
  }

  Image join(const Image& a, const Image& b) {
    const Image both{"", a.channels + b.channels, a.sides};
    const Point at = point(both);
    const Point in_b{fmt::format("{} - {}", at.channel, a.channels), at.place};
    return define(
        both, at,
        fmt::format("where({} < {}, {}, {})", at.channel, a.channels, read(a, at), read(b, in_b)));
  }

  Image upsample(const Image& x) {
    Image large = x;
    for (std::int64_t& side : large.sides) side *= 2;
    const Point at = point(large);
    Point source = at;
    for (std::string& coordinate : source.place) coordinate += " / 2";
    return define(large, at, read(x, source));
  }

  std::mt19937_64 random_;
  Channels channels_;
  RandomProgram result_;
  std::string inputs_;
  std::string body_;
  int names_ = 0;
};

}  // namespace

RandomProgram random_convnet(std::uint64_t seed, Channels channels) {
  return ConvnetWriter(seed, channels).run();
}

}  // namespace kiln::testing
