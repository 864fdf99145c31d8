// Runs bit-parsing code with x86's BMI2 instructions where the CPU has them: a variable shift is
// then one instruction on any registers.
#pragma once

namespace feedline {

// Sanitized builds take the portable code, so that both versions are tested.
#if defined(__x86_64__) && !defined(FEEDLINE_SANITIZED)

template <typename Function>
[[gnu::target("avx2,bmi,bmi2,movbe"), gnu::noinline, gnu::flatten]] auto RunWithBmi2(
    Function function) {
  return function();
}

// `function`, and all that it calls in a hot loop, must be marked always_inline.
template <typename Function>
auto RunForThisCpu(Function function) {
  // Every CPU with these two has BMI1 and MOVBE.
  const bool has_bmi2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
  return has_bmi2 ? RunWithBmi2(function) : function();
}

#else

template <typename Function>
auto RunForThisCpu(Function function) {
  return function();
}

#endif

}  // namespace feedline
