// Each library operation, with run-time sizes, against plain loops or values worked out on paper.

#include <gmock/gmock.h>
#include <kiln/operations.h>

#include <cmath>
#include <numeric>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Extents = std::vector<int>;
using At = const std::vector<int>&;

// `function` at every position of a shape, row-major.
Numbers table(const Extents& shape, const std::function<double(At)>& function) {
  Numbers values(std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>()));
  std::vector<int> at(shape.size());
  for (double& value : values) {
    value = function(at);
    for (auto n = shape.size(); n-- > 0 && ++at[n] == shape[n];) at[n] = 0;
  }
  return values;
}

double total(const Extents& shape, const std::function<double(At)>& function) {
  const Numbers values = table(shape, function);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// An input with its data.
struct Data : Tensor {
  Extents extents;
  Numbers values;

  [[nodiscard]] double at(At position) const {
    int offset = 0;
    for (std::size_t n = 0; n < extents.size(); ++n)
      offset = (offset * extents[n]) + position.at(n);
    return values.at(offset);
  }
};

class Operations : public ::testing::Test {
 protected:
  // The run-time size that is given this value. An extent of 1 is a constant, so it broadcasts.
  Expr size(int value) {
    const std::string name = "N" + std::to_string(value);
    sizes_[name] = value;
    return value == 1 ? Expr(1) : Expr(Size(name));
  }

  Data data(const Extents& extents, DType type = f64, Numbers values = {}, Shape shape = {}) {
    if (values.empty())
      values = table(extents, [&](At) { return 2 * std::sin(++noise_ * 12.9898); });
    if (shape.empty()) {
      for (const int extent : extents) shape.push_back(size(extent));
    }
    inputs_.push_back(input("X", type, shape));
    values_.push_back(values);
    return {inputs_.back(), extents, values};
  }

  void check(const Tensor& result, const Extents& shape, const Numbers& expected,
             Location here = Location::current()) {
    const Program program(inputs_, {result});
    SCOPED_TRACE("line " + std::to_string(here.line()) + "\n" + to_string(program));
    Evaluation evaluation(program, values_, sizes_);
    EXPECT_THAT(evaluation.interpreter().shape(0), ::testing::ElementsAreArray(shape));
    EXPECT_THAT(evaluation.output(),
                Pointwise(DoubleNear(result.type() == f64 ? 1e-12 : 1e-5), expected));
    EXPECT_TRUE(parse(to_string(program)) == program);
  }
  void check_each(const Tensor& result, const Extents& shape,
                  const std::function<double(At)>& element, Location here = Location::current()) {
    check(result, shape, table(shape, element), here);
  }

  static void refuses(const std::function<void()>& action, const std::string& cause) {
    EXPECT_THAT(thrown(ErrorCode::program, action),
                AllOf(HasSubstr("operations_test.cpp:"), HasSubstr(cause)));
  }

 private:
  std::vector<Tensor> inputs_;
  std::vector<Numbers> values_;
  SizeValues sizes_;
  int noise_ = 0;
};

TEST_F(Operations, ElementwiseBroadcasts) {
  const Data a = data({2, 1, 4});
  const Data b = data({3, 1});
  check_each(where(a > b && !(b == 0), exp(a) - 2 * b, -a / size(3)), {2, 3, 4}, [&](At p) {
    const double x = a.at({p[0], 0, p[2]});
    const double y = b.at({p[1], 0});
    return x > y ? std::exp(x) - (2 * y) : -x / 3;
  });
  check(cast(u8, (data({2}, i32, {1, 9}) << 5) | 1), {2}, {33, 33});
  refuses([&] { a + data({5}); },
          "add: X: f64[N5] does not broadcast with [N2, 1, N4]: N5 is not N4");
}

TEST_F(Operations, OnlyResultsCanBeNamedInASchedule) {
  const Tensor x = input("x", f32, {4, 4});
  std::vector<std::string> visible;
  const auto ir = ir::ir_of(Program({x}, {layer_norm(softmax(matmul(x, x).named("H")))}));
  for (const ir::TensorInfo& tensor : ir->tensors) {
    if (!tensor.internal) visible.push_back(tensor.name);
  }
  EXPECT_THAT(visible, ::testing::ElementsAre("x", "H", "Softmax", "LayerNorm"));
}

TEST_F(Operations, Matmul) {
  const Data a = data({2, 1, 3, 4});
  const Data b = data({6, 4, 5});
  const Data v = data({4});
  check_each(matmul(a, b), {2, 6, 3, 5}, [&](At p) {
    return total({4}, [&](At k) { return a.at({p[0], 0, p[2], k[0]}) * b.at({p[1], k[0], p[3]}); });
  });
  check_each(matmul(v, b), {6, 5}, [&](At p) {
    return total({4}, [&](At k) { return v.at(k) * b.at({p[0], k[0], p[1]}); });
  });
  check(matmul(v, v), {}, {total({4}, [&](At k) { return v.at(k) * v.at(k); })});
  refuses([&] { matmul(b, v); },
          "matmul: X: f64[N6, N4, N5] and X: f64[N4] do not fit together: N5 is not N4");
  refuses([&] { matmul(data({}), v); }, "is a scalar");
}

TEST_F(Operations, Einsum) {
  const Data a = data({2, 3});
  const Data b = data({3, 3});
  const Data c = data({3, 4});
  check_each(einsum("ij, jk, kl -> li", {a, b, c}), {4, 2}, [&](At p) {
    return total({3, 3}, [&](At k) { return a.at({p[1], k[0]}) * b.at(k) * c.at({k[1], p[0]}); });
  });
  check(einsum("ii", {b}), {}, {b.at({0, 0}) + b.at({1, 1}) + b.at({2, 2})});
  check_each(einsum("ba", {a}), {3, 2}, [&](At p) { return a.at({p[1], p[0]}); });
  check_each(einsum("...j,jj->...j", {a, b}), {2, 3},
             [&](At p) { return a.at(p) * b.at({p[1], p[1]}); });
  refuses([&] { einsum("ij,jk", {a}); }, "is for 2 operands, but there are 1");
  refuses([&] { einsum("ijk", {a}); }, "does not have one label for each axis");
  refuses([&] { einsum("i1", {a}); }, "should be letters");
  refuses([&] { einsum("ij->k", {a}); }, "no operand has the output's label k");
  refuses([&] { einsum("ij->ii", {a}); }, "the output has i twice");
  refuses([&] { einsum("...j->j", {a}); }, "needs a '...'");
  refuses([&] { einsum("ij,ij", {a, b}); }, "N2 is not N3");
}

TEST_F(Operations, Reductions) {
  const Data x = data({2, 3}, i8, {1, -2, 6, 4, 0, 4});
  check(sum(x), {}, {13});
  check(prod(x, {.axis = 0}), {3}, {4, 0, 24});
  check(mean(x, {.axis = -1, .keepdims = true}), {2, 1}, {5.0 / 3, 8.0 / 3});
  check(var(x, {.axis = 0, .ddof = 1}), {3}, {4.5, 2, 2});
  check(amax(x, {.axis = {0, 1}}), {}, {6});
  check(amin(x, {.axis = 1}), {2}, {-2, 0});
  check(argmax(x, {.axis = 1}), {2}, {2, 0});
  check(argmin(x * x), {}, {4});
  check(all(x, {.axis = 1}), {2}, {1, 0});
  check(any(x < 0, {.axis = 1}), {2}, {1, 0});
  check(cumsum(x, {.axis = 0}), {2, 3}, {1, -2, 6, 5, -2, 10});
  check(sum(sum(x)), {}, {13});
  check(sum(x, {.axis = std::vector<int>()}), {2, 3}, {1, -2, 6, 4, 0, 4});
  check(amax(slice(x, {{0, 0}})), {}, {-128});
  EXPECT_EQ(amax(x).type(), i8);
  refuses([&] { sum(x, {.axis = {1, -1}}); }, "sum: axis 1 is listed twice");
  refuses([&] { var(x, {.axis = 2}); }, "var: X: i8[N2, N3] has no axis 2");
}

TEST_F(Operations, ReshapeAndTranspose) {
  const Data x = data({2, 1, 3, 4});
  check(reshape(x, {-1}), {24}, x.values);
  check(reshape(x, {size(4), 1, size(2), size(3), 1}), {4, 1, 2, 3, 1}, x.values);
  check(reshape(reshape(x, {size(2), -1}), {-1, size(4)}), {6, 4}, x.values);
  check_each(transpose(x), {4, 3, 1, 2}, [&](At p) { return x.at({p[3], 0, p[1], p[0]}); });
  check_each(transpose(x, {2, -1, 0, 1}), {3, 4, 2, 1},
             [&](At p) { return x.at({p[2], 0, p[0], p[1]}); });
  check_each(broadcast_to(x, {size(2), 5, size(3), size(4)}), {2, 5, 3, 4},
             [&](At p) { return x.at({p[0], 0, p[2], p[3]}); });

  const Tensor wide = input("wide", f32, {size(5), 12 * size(4)});
  EXPECT_THAT(to_string(Program({wide}, {reshape(wide, {size(5), 12, -1})})),
              HasSubstr("wide(i0, i1 * N4 + i2)"));
  refuses([&] { reshape(x, {2, -1}); },
          "and [2, -1] do not have equally many elements for all sizes");
  refuses([&] { reshape(x, {-1, -1}); }, "only one extent may be -1");
  refuses([&] { transpose(x, {0, 1, 2, 2}); }, "must list each axis");
  refuses([&] { broadcast_to(x, {size(4)}); }, "does not broadcast to [N4]");
}

TEST_F(Operations, SliceAsInPython) {
  const Data x = data({5}, u8, {0, 1, 2, 3, 4});
  const std::vector<std::pair<Slice, Numbers>> cases = {
      {{1, -1}, {1, 2, 3}},
      {{-2}, {3, 4}},
      {{-9, 2}, {0, 1}},
      {{3, 9}, {3, 4}},
      {{7}, {}},
      {{3, 1}, {}},
      {{.stop = -9}, {}},
      {{.step = 2}, {0, 2, 4}},
      {{1, 4, 3}, {1}},
      {{.step = -1}, {4, 3, 2, 1, 0}},
      {{9, 0, -2}, {4, 2}},
      {{-2, -9, -1}, {3, 2, 1, 0}},
      {{-9, {}, -1}, {}},
      {{size(5) / 2, size(9)}, {2, 3, 4}},
  };
  for (const auto& [range, expected] : cases)
    check(slice(x, {range}), {static_cast<int>(expected.size())}, expected);
  check(slice(x, {{.start = 1}}) + slice(x, {{.stop = -1}}), {4}, {1, 3, 5, 7});
  refuses([&] { slice(x, {{}, {}}); }, "there are 2 slices for X: u8[N5]");
  refuses([&] { slice(x, {{.start = -Size("K")}}); }, "only a number counts from the end");
  refuses([&] { slice(x, {{.step = 0}}); }, "the step along axis 0 is 0");
}

TEST_F(Operations, ConcatPadAndTake) {
  const Data x = data({3}, u8, {1, 2, 3});
  const Data m = data({2, 2}, u8, {1, 2, 3, 4});
  check(concat({x, slice(x, {{7}}), slice(x, {{1}}), x}), {8}, {1, 2, 3, 2, 3, 1, 2, 3});
  check(concat({m, m}, {.axis = -1}), {2, 4}, {1, 2, 1, 2, 3, 4, 3, 4});
  check(pad(m, {{1, 0}, {0, 1}}, {.value = 9}), {3, 3}, {9, 9, 9, 1, 2, 9, 3, 4, 9});
  check(pad(x, {{4, 2}}, {PadMode::edge}), {9}, {1, 1, 1, 1, 1, 2, 3, 3, 3});
  check(pad(x, {{4, 2}}, {PadMode::reflect}), {9}, {1, 2, 3, 2, 1, 2, 3, 2, 1});
  check(pad(x, {{4, size(2)}}, {PadMode::wrap}), {9}, {3, 1, 2, 3, 1, 2, 3, 1, 2});
  check(take(x, m % 3), {2, 2}, {2, 3, 1, 2});
  check(take(m, x % 2, {.axis = 1}), {2, 3}, {2, 1, 2, 4, 3, 4});
  EXPECT_EQ(pad(concat({x, x}), {{1, 1}}).type(), u8);
  refuses([&] { concat({x, m}); }, "may differ only along axis 0");
  refuses([&] { concat({}); }, "there is nothing to join");
  refuses([&] { pad(m, {{1, 1}}); }, "needs one for each axis");
  refuses([&] { pad(x, {{-1, 1}}); }, "a width along axis 0 is negative");
  refuses([&] { take(x, x * 0.5); }, "should hold integers");
}

TEST_F(Operations, SoftmaxAndNorms) {
  const Data x = data({3, 5});
  const Data gain = data({5});
  const Data bias = data({5});
  check_each(softmax(x, {.axis = 0}), {3, 5}, [&](At p) {
    return std::exp(x.at(p)) / total({3}, [&](At k) { return std::exp(x.at({k[0], p[1]})); });
  });
  const auto moment = [&](int row, double centre, int power) {
    return total({5}, [&](At k) { return std::pow(x.at({row, k[0]}) - centre, power); }) / 5;
  };
  check_each(layer_norm(x, {gain, bias}), {3, 5}, [&](At p) {
    const double mu = moment(p[0], 0, 1);
    return ((x.at(p) - mu) / std::sqrt(moment(p[0], mu, 2) + 1e-5) * gain.at({p[1]})) +
           bias.at({p[1]});
  });
  check_each(rms_norm(x, {.eps = 0.5}), {3, 5},
             [&](At p) { return x.at(p) / std::sqrt(moment(p[0], 0, 2) + 0.5); });
  refuses([&] { rms_norm(gain, {.weight = x}); },
          "rms_norm: X: f64[N3, N5] does not broadcast to [N5]");
}

TEST_F(Operations, Conv2d) {
  for (const auto& [groups, channels, filters] :
       {std::array{1, 3, 2}, {2, 2, 3}, {3, 1, 1}, {2, 2, 1}}) {
    const Data x = data({2, 6, 7, groups * channels}, f64, {},
                        {size(2), size(6), size(7), size(groups) * size(channels)});
    const Data w = data({3, 2, channels, groups * filters}, f64, {},
                        {3, size(2), size(channels), size(groups) * size(filters)});
    const Tensor y =
        conv2d(x, w, {.stride = {2, 1}, .padding = 1, .dilation = {1, 3}, .groups = size(groups)});
    check_each(y, {2, 3, 6, groups * filters}, [&](At p) {
      return total({3, 2, channels}, [&](At k) {
        const int row = (2 * p[1]) + k[0] - 1;
        const int column = p[2] + (3 * k[1]) - 1;
        if (row < 0 || row >= 6 || column < 0 || column >= 7) return 0.0;
        return x.at({p[0], row, column, (p[3] / filters * channels) + k[2]}) *
               w.at({k[0], k[1], k[2], p[3]});
      });
    });
  }
  const Tensor image = input("image", f32, {1, 8, 8, 4});
  const Tensor filter = input("filter", f32, {3, 3, 2, 6});
  refuses([&] { conv2d(image, filter); },
          "image: f32[1, 8, 8, 4] has 4 channels, but filter: f32[3, 3, 2, 6] takes 2");
  refuses([&] { conv2d(image, filter, {.groups = 4}); }, "cannot be divided into 4 groups");
  refuses([&] { conv2d(image, filter, {.stride = 0}); },
          "the stride is {0, 0}, but must be at least 1");
  refuses([&] { conv2d(sum(image), filter); }, "should be [batch, height, width, channels]");
}

TEST_F(Operations, ExtentsStayShortThroughManyLayers) {
  const Tensor image = input("image", f32, {1, size(8), size(8), 1});
  const Tensor filter = input("filter", f32, {3, 3, 1, 1});
  Tensor x = image;
  for (int layer = 0; layer < 300; ++layer) x = x + conv2d(x, filter, {.padding = 1});
  EXPECT_EQ(ir::ir_of(Program({image, filter}, {x}))->tensors.back().shape[1]->op, ir::Op::size);
}

TEST_F(Operations, Pooling) {
  const Data x = data({1, 2, 5, 1}, i8, {-1, -2, -3, -4, -5, -6, 7, -8, -9, -10});
  check(max_pool2d(x, 2), {1, 1, 2, 1}, {7, -3});
  check(max_pool2d(x, {2, 3}, {.stride = 2, .padding = {0, 1}}), {1, 1, 3, 1}, {7, 7, -4});
  check(avg_pool2d(x, 2, {.padding = {0, 1}}), {1, 1, 3, 1}, {-1.75, -1.5, -7});
  EXPECT_EQ(max_pool2d(x, 2).type(), i8);
  refuses([&] { max_pool2d(sum(x), 2); }, "should be [batch, height, width, channels]");
}

TEST_F(Operations, Attention) {
  const Data q = data({2, 3, 4});
  const Data k = data({1, 5, 4});
  const Data v = data({1, 5, 6});
  const Data keep = data({5}, boolean, {1, 0, 1, 1, 0});
  const Data bias = data({3, 5});
  const auto expected = [&](double scale, const std::function<double(int, int)>& added) {
    return table({2, 3, 6}, [&](At p) {
      const auto weight = [&](At j) {
        const double dot =
            total({4}, [&](At d) { return q.at({p[0], p[1], d[0]}) * k.at({0, j[0], d[0]}); });
        return std::exp((dot * scale) + added(p[1], j[0]));
      };
      return total({5}, [&](At j) { return weight(j) * v.at({0, j[0], p[2]}); }) /
             total({5}, weight);
    });
  };
  check(attention(q, k, v, {.causal = true, .mask = keep}), {2, 3, 6},
        expected(0.5, [&](int i, int j) { return j <= i + 2 && keep.at({j}) != 0 ? 0 : -inf; }));
  check(attention(q, k, v, {.scale = 0.3, .mask = bias}), {2, 3, 6},
        expected(0.3, [&](int i, int j) { return bias.at({i, j}); }));
  refuses([&] { attention(q, v, v); }, "differ in depth");
  refuses([&] { attention(q, k, q); }, "differ in their number of keys");
}

TEST_F(Operations, RotaryEmbedding) {
  const Data x = data({2, 3, 5});
  const Data positions = data({3}, i32, {7, 100, 2});
  const auto turned = [&](At p, int first, int second, int pair, double position) {
    if (p[2] == 4) return x.at(p);
    const double angle = position * std::pow(100.0, -pair / 2.0);
    const double a = x.at({p[0], p[1], first});
    const double b = x.at({p[0], p[1], second});
    return p[2] == first ? (a * std::cos(angle)) - (b * std::sin(angle))
                         : (a * std::sin(angle)) + (b * std::cos(angle));
  };
  check_each(rotary_embedding(x, {.base = 100}), {2, 3, 5},
             [&](At p) { return turned(p, p[2] % 2, (p[2] % 2) + 2, p[2] % 2, p[1]); });
  check_each(rotary_embedding(x, {100, true, positions}), {2, 3, 5},
             [&](At p) { return turned(p, p[2] & ~1, p[2] | 1, p[2] / 2, positions.at({p[1]})); });
}

TEST_F(Operations, Quantization) {
  const Data x = data({5}, f32, {-100, 0.25, 0.75, 3, 100});
  const Data scales = data({3}, f32, {1, 0.25, 10}, {(size(5) + 1) / 2});
  const Tensor bytes = quantize(u8, x, 0.5, {.zero_point = 128});
  check(bytes, {5}, {0, 128, 130, 134, 255});
  check(dequantize(bytes, 0.5, {.zero_point = 128}), {5}, {-64, 0, 1, 3, 63.5});
  const Tensor grouped = quantize(i8, x, scales, {.group_size = 2});
  check(grouped, {5}, {-100, 0, 3, 12, 10});
  check(dequantize(grouped, scales, {.group_size = 2}), {5}, {-100, 0, 0.75, 3, 100});
  refuses([&] { quantize(f16, x, 1); }, "f16 is not an integer type");
  refuses([&] { quantize(i8, x, scales); }, "does not broadcast to [N5]");
  refuses([&] { dequantize(x, 1, {.group_size = 0}); }, "the group size is 0");
}

}  // namespace
}  // namespace kiln::testing
