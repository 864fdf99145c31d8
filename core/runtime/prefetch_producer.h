// What fills the cells of a PrefetchIterator: an object, or a set of lambdas.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

namespace feedline {

template <class T>
class PrefetchProducer {
 public:
  virtual ~PrefetchProducer() = default;

  // Fills `cell`, which is fresh or recycled. False means the end. After the end, an error or an
  // exception, it is not called again until BeforeFirst has been. On the producer's thread.
  virtual absl::StatusOr<bool> Produce(T& cell) = 0;

  // Rewinds, after a reset; it is not called at the start. On the producer's thread.
  virtual void BeforeFirst() {}

  // Makes a blocked Produce return, with anything. It stays in force until BeforeFirst, since it
  // may come just before Produce begins. On the thread that resets or destroys the iterator.
  virtual void Interrupt() {}

  // What a filled cell counts against the capacity. On the producer's thread.
  virtual size_t Bytes(const T&) const { return 0; }

  // Drops what a recycled cell should not keep. On the thread that recycles it, perhaps during
  // Produce, and never once the iterator is destroyed. It must not use the iterator or its cells.
  virtual void Clear(T&) {}
};

// PrefetchProducer's methods as lambdas. All but `produce` may be left empty.
template <class T>
struct PrefetchFunctions {
  absl::AnyInvocable<absl::StatusOr<bool>(T&)> produce;
  absl::AnyInvocable<void()> before_first;
  absl::AnyInvocable<void()> interrupt;
  absl::AnyInvocable<size_t(const T&) const> bytes;
  absl::AnyInvocable<void(T&)> clear;
};

template <class T>
class FunctionProducer final : public PrefetchProducer<T> {
 public:
  explicit FunctionProducer(PrefetchFunctions<T> functions) : functions_(std::move(functions)) {}

  absl::StatusOr<bool> Produce(T& cell) override { return functions_.produce(cell); }

  void BeforeFirst() override {
    if (functions_.before_first) functions_.before_first();
  }

  void Interrupt() override {
    if (functions_.interrupt) functions_.interrupt();
  }

  size_t Bytes(const T& cell) const override {
    return functions_.bytes ? functions_.bytes(cell) : 0;
  }

  void Clear(T& cell) override {
    if (functions_.clear) functions_.clear(cell);
  }

 private:
  PrefetchFunctions<T> functions_;
};

}  // namespace feedline
