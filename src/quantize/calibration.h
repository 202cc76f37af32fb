#pragma once

// What passes between the compiler, which knows the graph, and a calibration, which can run it. The program is compiled
// once for each stage, always to the same graph, so both sides know layers and tensors by their places in these lists.

#include <optional>
#include <string>
#include <vector>

#include "quantize/rounding.h"

namespace pt2onnx::quantize {

/// The index of something that a layer or a tensor does not have.
inline constexpr int kNoIndex = -1;

/// What there is to quantize.
struct Survey {
  struct Layer {
    std::string name;
    std::string type;  // The ONNX operator.
    Constant rows;     // [N, K], a row for each output.
    WeightGrid grid;
    int matrix = 0;                     // The first layer with this weight, which chooses the integers for all.
    bool is_tied = false;               // A lookup reads the weight too, so it has to be rounded to nearest.
    std::optional<Constant> bias = {};  // If a calibration may choose another.
    int input = kNoIndex;               // An activation.
    int result_group = kNoIndex;        // The group whose factors its result has to have.
    // Of a convolution.
    Ints kernel = {}, strides = {}, pads = {}, dilations = {};
    int64_t groups = 1;
  };

  struct Activation {
    int64_t axis = 0;                  // That of its channels.
    int group = kNoIndex;              // Those in a group have each channel multiplied by the same factor.
    int range_of = 0;                  // The activation whose range it has to have, which is usually itself.
    bool may_exempt_channels = false;  // See `Choices::Layer::float_columns`.
    bool may_scale_rows = false;       // See `Choices::Range::row_floor`.
  };

  std::vector<Layer> layers = {};
  std::vector<Activation> activations = {};
  /// For each group, whether its factors vanish into weights. If not, they cost a Mul.
  std::vector<bool> is_free = {};
  bool rounds_activations = false;
  bool is_symmetric = false;  // Activations are int8 with a zero point of 0, and not uint8.
};

/// What a calibration has decided, in the order of the survey.
struct Choices {
  /// All of these are for an input and a result that have their factors.
  struct Layer {
    std::optional<Constant> integers = {};  // int8 [N, K]. Without them, the weight is rounded to nearest.
    std::optional<Constant> scales = {};    // [N, blocks].
    std::optional<Constant> bias = {};
    /// A few channels of the input that are multiplied in floats, by these weights [columns, N]. Their integers are 0.
    Ints float_columns = {};
    std::optional<Constant> float_weights = {};
    bool stays_float = false;
  };

  struct Range {
    double scale = 1;
    int zero_point = 0;
    /// If positive, each row is first divided by its greatest element or by this, whichever is greater.
    double row_floor = 0;
    bool is_two_sided = false;  // The greatest magnitude counts instead.
  };

  std::vector<Layer> layers = {};
  std::vector<Range> ranges = {};                     // If activations are rounded.
  std::vector<std::optional<Constant>> factors = {};  // By group. They are positive.
};

struct Calibration {
  enum class Stage : uint8_t {
    kFloat,   // The model is neither narrowed nor quantized.
    kPeaks,   // The same, with a last output that `peaks` is the greatest of.
    kSurvey,  // The model is not quantized, and the survey's activations are its last outputs.
    kTrial,   // Only one layer is quantized: the one whose index the last input gives.
    kFinal,
  };

  Stage stage = Stage::kFinal;
  std::optional<std::vector<double>> peaks = {};  // See `PrecisionOptions`.
  std::optional<Choices> choices = {};
  Survey survey = {};  // Set by the compiler.
};

inline constexpr const char* kTrialInput = "pt2onnx_layer";

}  // namespace pt2onnx::quantize
