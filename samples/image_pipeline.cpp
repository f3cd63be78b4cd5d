// An image pipeline on bytes: sharpen a picture with an unsharp mask, then spread its brightness
// over the whole range. It has stencils, borders, narrow types, a histogram and a look-up table.
#include <kiln/kiln.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

#include "common.h"

namespace {

constexpr int kHeight = 1080, kWidth = 1920;
using Image = std::vector<std::uint8_t>;

// A dull chequerboard, with some grain.
Image picture() {
  Image image;
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) image.push_back(100 + (x / 64 + y / 64) % 2 * 30 + x * y % 13);
  }
  return image;
}

Image plainly_sharpened(const Image& in) {
  Image out;
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      int blur = 0;
      for (const int dy : {-1, 0, 0, 1}) {
        const int row = std::clamp(y + dy, 0, kHeight - 1) * kWidth;
        for (const int dx : {-1, 0, 0, 1}) blur += in[row + std::clamp(x + dx, 0, kWidth - 1)];
      }
      out.push_back(std::clamp(2 * in[y * kWidth + x] - (blur + 8) / 16, 0, 255));
    }
  }
  return out;
}

Image plainly_spread(Image image) {
  std::array<std::int64_t, 256> count = {};
  for (const std::uint8_t pixel : image) ++count[pixel];
  std::partial_sum(count.begin(), count.end(), count.begin());
  for (std::uint8_t& pixel : image) pixel = count[pixel] * 255 / count.back();
  return image;
}

}  // namespace

int main() {
  using namespace kiln;

  const Size H("H", kHeight), W("W", kWidth);
  const Tensor In = input("In", u8, {H, W});
  const Index y("y", H), x("x", W);

  // A read outside a tensor is an error, so say what the border is. The clamps cost nothing in the
  // interior, which gets code of its own. Arithmetic on bytes is done in i32, and a cast at the top
  // names the type that is stored.
  Tensor Across("Across"), Blur("Blur"), Sharp("Sharp");
  Across(y, x) = cast(u16, In(y, max(x - 1, 0)) + 2 * In(y, x) + In(y, min(x + 1, W - 1)));
  Blur(y, x) = Across(max(y - 1, 0), x) + 2 * Across(y, x) + Across(min(y + 1, H - 1), x);
  Sharp(y, x) = cast(u8, clamp(2 * In(y, x) - (Blur(y, x) + 8) / 16, 0, 255));

  // A scatter writes at positions that depend on data, and a read may do the same.
  const Index level("level", 256);
  Tensor zeros("zeros"), table("table"), Out("Out");
  zeros(level) = 0;
  const Tensor histogram = scatter_add(zeros, {Sharp(y, x)}, 1).named("histogram");
  table(level) = cast(u8, cumsum(level, histogram(level)) * 255 / (H * W));
  Out(y, x) = table(Sharp(y, x));

  const Image in = picture(), sharp = plainly_sharpened(in);
  bool right = true;
  const auto measure = [&](const char* label, const Tensor& result, const Image& expected,
                           const Schedule& schedule = {}) {
    const Kernel kernel = compile(Program({In}, {result}), Device::cpu(), {.schedule = schedule});
    Image out(in.size());
    const Buffer from(in, {kHeight, kWidth}), to(out, {kHeight, kWidth});
    const double seconds = samples::seconds_for([&] { kernel({from}, {to}); });
    std::printf("%-32s %6.2f ms%s\n", label, 1e3 * seconds, out == expected ? "" : " Wrong");
    right = right && out == expected;
  };

  // Each row of Across is read three times. It can go through memory, be computed three times, or
  // be computed for a strip of rows just before they are needed.
  Schedule whole_image, again, strips;
  whole_image[Across].in_memory();
  again[Across].inlined();
  strips[Across].fuse_into(Sharp);
  strips[Sharp].block(y, 16).block(x, whole);
  measure("Sharp, with Across in memory", Sharp, sharp, whole_image);
  measure("Sharp, with Across inlined", Sharp, sharp, again);
  measure("Sharp, with Across in strips", Sharp, sharp, strips);
  measure("Sharp, as the compiler chooses", Sharp, sharp);
  measure("The whole pipeline", Out, plainly_spread(sharp));
  return right ? 0 : 1;
}
