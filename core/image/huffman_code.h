// A JPEG Huffman code, and the reading of bits from data whose byte stuffing has been removed.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace feedline {

inline constexpr int kBlockSize = 64;

// A table as a file defines it.
struct HuffmanSpec {
  std::array<uint8_t, 16> counts{};  // Of the codes of 1 to 16 bits.
  std::array<uint8_t, 256> symbols{};
  bool operator==(const HuffmanSpec&) const = default;
};

// In the data, a symbol is its code followed by the bits of a coefficient's value.
struct HuffmanSymbol {
  int code_bits = 0;  // 0 where the data holds no valid code.
  int value_bits = 0;
  int advance = 0;  // How many coefficients it covers; kBlockSize for the end of a block.

  int bits() const { return code_bits + value_bits; }

  // `window` begins with this symbol.
  int Value(uint64_t window) const {
    const int raw = static_cast<int>(window << code_bits >> 32 >> (32 - value_bits));
    const int range = 1 << value_bits;
    return raw >= range / 2 ? raw : raw - range + 1;
  }
};

class HuffmanCode {
 public:
  enum class Kind : uint8_t { kDc, kAc };

  HuffmanCode() = default;
  // `spec` must be one that libjpeg-turbo accepts.
  HuffmanCode(const HuffmanSpec& spec, Kind kind) : spec_(spec), kind_(kind) {
    int code = 0;
    int index = 0;
    for (int i = 0; i < 16; ++i, code *= 2) {
      index_offsets_[i] = index - code;
      code += spec.counts[i];
      index += spec.counts[i];
      limits_[i] = code << (15 - i);
    }
  }

  // The symbol at the top of `window`. Slower than the lookup tables, but knows every code.
  [[gnu::always_inline]] HuffmanSymbol Read(uint64_t window) const {
    const int top = static_cast<int>(window >> 48);
    // A binary search with no branches.
    int shorter = 0;
    for (int step = 8; step > 0; step /= 2) shorter += step * (top >= limits_[shorter + step - 1]);
    return top >= limits_[15] ? HuffmanSymbol{} : SymbolOf(top >> (15 - shorter), shorter + 1);
  }

  // Calls `visit(code, symbol)` for the codes of up to `max_bits` bits, in ascending order.
  template <typename Visitor>
  void ForEach(int max_bits, Visitor visit) const {
    for (int bits = 1; bits <= max_bits; ++bits) {
      const int end = limits_[bits - 1] >> (16 - bits);
      for (int code = end - spec_.counts[bits - 1]; code < end; ++code) {
        visit(code, SymbolOf(code, bits));
      }
    }
  }

 private:
  HuffmanSymbol SymbolOf(int code, int bits) const {
    const int symbol = spec_.symbols[code + index_offsets_[bits - 1]];
    if (kind_ == Kind::kDc) return {bits, symbol & 15, 1};
    const int zeros = symbol >> 4;
    const int value_bits = symbol & 15;
    return {bits, value_bits, value_bits == 0 && zeros != 15 ? kBlockSize : zeros + 1};
  }

  HuffmanSpec spec_;
  Kind kind_ = Kind::kDc;
  // For each length: where its codes end, as 16 bits; and what turns a code into a symbol's index.
  std::array<int, 16> limits_{};
  std::array<int, 16> index_offsets_{};
};

inline uint64_t LoadBigEndian(const uint8_t* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return std::endian::native == std::endian::big ? word : __builtin_bswap64(word);
}

// A window on the data: the 57 or more bits from bit `position` on, at the top of a word.
inline uint64_t WindowAt(const uint8_t* data, uint32_t position) {
  return LoadBigEndian(data + position / 8) << (position % 8);
}

}  // namespace feedline
