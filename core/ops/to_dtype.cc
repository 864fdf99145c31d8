#include <algorithm>
#include <limits>
#include <type_traits>

#include "core/ops/registry.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

// Calls `fn` with a value of the C++ type of `dtype`. False if that is no real number.
template <typename Fn>
bool VisitReal(DType dtype, Fn fn) {
  const auto visit = [&]<typename... T>(T... values) {
    return ((dtype == DTypeOf<T>() && (fn(values), true)) || ...);
  };
  if (dtype != DType::kFloat16) {
    return visit(bool{}, int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{},
                 uint32_t{}, uint64_t{}, float{}, double{});
  }
  fn(_Float16{});
  return true;
}

bool IsReal(DType dtype) {
  return VisitReal(dtype, [](auto) {});
}

// Out of range, it saturates; NaN gives 0.
template <typename To, typename Float>
To Truncate(Float value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  if (value > static_cast<Float>(Limits::min())) return static_cast<To>(value);
  return value < 0 ? Limits::min() : To{};
}

// With `kScale`, an integer type's largest value stands for 1.0, as in torchvision.
template <typename To, bool kScale, typename From>
To Convert(From value) {
  using Float =
      std::conditional_t<std::is_same_v<From, double> || std::is_same_v<To, double>, double, float>;
  using FromLimits = std::numeric_limits<From>;
  using ToLimits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (!std::is_integral_v<From> && std::is_integral_v<To>) {
    const double factor = kScale ? static_cast<double>(ToLimits::max()) + 0.999 : 1;
    return Truncate<To>(static_cast<Float>(value) * static_cast<Float>(factor));
  } else if constexpr (!kScale || !std::is_integral_v<From>) {
    return static_cast<To>(value);
  } else if constexpr (!std::is_integral_v<To>) {
    return static_cast<To>(static_cast<Float>(value) *
                           static_cast<Float>(1 / static_cast<double>(FromLimits::max())));
  } else if constexpr (FromLimits::digits > ToLimits::digits) {
    return static_cast<To>(value >> (FromLimits::digits - ToLimits::digits));
  } else {
    return static_cast<To>(static_cast<uint64_t>(value) << (ToLimits::digits - FromLimits::digits));
  }
}

class ToDtype : public ValueOp {
 public:
  explicit ToDtype(ArgumentReader& arguments) {
    arguments.Require("dtype");
    const std::optional<DType> dtype = ParseDType(arguments.String("dtype").value_or(""));
    if (dtype && IsReal(*dtype)) {
      dtype_ = *dtype;
    } else {
      arguments.Refuse("dtype", "a real number type such as 'float32', 'float16' or 'int64'");
    }
    scale_ = arguments.Bool("scale").value_or(false);
  }

  absl::StatusOr<DType> Plan(DType input, int) const override {
    if (!IsReal(input)) return InvalidPipeline("it takes real numbers, not ", DTypeName(input));
    return dtype_;
  }

  bool Fuse(std::optional<Widening>& widening) const override {
    if (dtype_ != DType::kFloat32) return dtype_ == DType::kUint8 && !widening;
    if (!widening) widening = Widening{.scale = scale_ ? static_cast<float>(1.0 / 255) : 1};
    return true;
  }

  void Apply(const Tensor& in, int64_t, const Tensor& out) const override {
    VisitReal(in.dtype, [&]<typename From>(From) {
      VisitReal(out.dtype, [&]<typename To>(To) {
        const absl::Span<From> from = in.values<From>();
        To* const to = out.values<To>().data();
        if (scale_) {
          std::ranges::transform(from, to, [](From value) { return Convert<To, true>(value); });
        } else {
          std::ranges::transform(from, to, [](From value) { return Convert<To, false>(value); });
        }
      });
    });
  }

  bool keeps_zero() const override { return true; }
  bool suggests_pixels() const override { return scale_; }

 private:
  DType dtype_ = DType::kFloat32;
  bool scale_ = false;
};

}  // namespace

Op MakeToDtype(ArgumentReader& arguments) { return std::make_shared<ToDtype>(arguments); }

}  // namespace feedline
