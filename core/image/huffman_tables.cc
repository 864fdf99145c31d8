#include "core/image/huffman_tables.h"

#include <algorithm>
#include <memory>

namespace feedline {
namespace {

// A component's tables. Only the skip machine has the third.
enum Table : uint8_t { kDcTable, kAcTable, kAcGroupTable };

// A group of symbols covers at most this many coefficients. Nearer than that to a block's end,
// symbols go singly, since a full block has no end symbol to stop a group.
constexpr int kMaxGroupAdvance = 12;

// The row-major place of each coefficient, in the order of the data.
constexpr std::array<uint8_t, kBlockSize> kZigzag = [] {
  std::array<uint8_t, kBlockSize> places{};
  int next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(0, diagonal - 7); i <= std::min(diagonal, 7); ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      places[next++] = row * 8 + diagonal - row;
    }
  }
  return places;
}();

template <typename Entry>
void LinkStates(const McuCoding& coding, int block, HuffmanMachine<Entry>& machine) {
  HuffmanState<Entry>* const states = &machine.states[block * kStatesPerBlock];
  const auto& tables = machine.tables[coding.CodesOf(block)];
  for (int covered = 0; covered < kBlockSize; ++covered) {
    const bool grouped = Entry::kTables > kAcGroupTable && covered + kMaxGroupAdvance < kBlockSize;
    const Table table = covered == 0 ? kDcTable : grouped ? kAcGroupTable : kAcTable;
    states[covered] = {tables[table].data(), 0, kZigzag[std::max(covered - 1, 0)], 0};
  }
  // As in libjpeg-turbo, a run that overshoots the block lands on its last coefficient.
  const int next = (block + 1) % coding.blocks;
  const Entry* const next_table = machine.tables[coding.CodesOf(next)][kDcTable].data();
  for (int covered = kBlockSize; covered < kStatesPerBlock; ++covered) {
    const int to_next = (next - block) * kStatesPerBlock - covered;
    states[covered] = {next_table, to_next * static_cast<int>(sizeof *states), kBlockSize - 1,
                       Entry::kOutputPerBlock};
  }
}

void FillValueTable(const HuffmanCode& code, ValueEntry* table) {
  constexpr int kBits = ValueEntry::kLookupBits;
  std::fill_n(table, 1 << kBits, ValueEntry{});
  code.ForEach(kBits, [&](int bits, const HuffmanSymbol& symbol) {
    const int count = 1 << (kBits - symbol.code_bits);
    // The lookup has to see the value's first bit, which is 0 for a negative one.
    if (symbol.bits() > kMaxStepBits || (symbol.value_bits > 0 && count == 1)) return;
    ValueEntry entry{static_cast<uint8_t>(symbol.bits()),
                     static_cast<uint8_t>(symbol.advance * kAdvanceScale),
                     static_cast<uint16_t>(-(bits << symbol.value_bits))};
    std::fill_n(table + bits * count + count / 2, count - count / 2, entry);
    entry.bias += 1 - (1 << symbol.value_bits);
    std::fill_n(table + bits * count, count / 2, entry);
  });
}

SkipEntry Join(SkipEntry first, SkipEntry rest) {
  const SkipEntry both{static_cast<uint8_t>(first.bits + rest.bits),
                       static_cast<uint8_t>(first.scaled_advance + rest.scaled_advance)};
  const int coefficients = both.scaled_advance / kAdvanceScale % kBlockSize;
  return both.bits <= kMaxStepBits && coefficients <= kMaxGroupAdvance ? both : first;
}

// Fills a table for lookups of `width` bits. `groups`, if not null, holds the AC group table of
// each smaller width w at index 2^w; each symbol is then joined with the group that follows it.
void FillSkipTable(const HuffmanCode& code, int width, const SkipEntry* groups, SkipEntry* table) {
  std::fill_n(table, 1 << width, SkipEntry{});
  code.ForEach(width, [&](int bits, const HuffmanSymbol& symbol) {
    if (symbol.bits() > kMaxStepBits) return;
    const int count = 1 << (width - symbol.code_bits);
    SkipEntry* entries = table + bits * count;
    const SkipEntry first{static_cast<uint8_t>(symbol.bits()),
                          static_cast<uint8_t>(symbol.advance * kAdvanceScale)};
    if (groups == nullptr || symbol.bits() >= width || symbol.advance == kBlockSize) {
      std::fill_n(entries, count, first);
      return;
    }
    const int rests = 1 << (width - symbol.bits());
    for (int i = 0; i < rests; ++i) entries[i] = Join(first, groups[rests + i]);
    for (int done = rests; done < count; done *= 2) std::copy_n(entries, done, entries + done);
  });
}

void FillTables(const HuffmanCode& dc, const HuffmanCode& ac, int component,
                ValueMachine& machine) {
  FillValueTable(dc, machine.tables[component][kDcTable].data());
  FillValueTable(ac, machine.tables[component][kAcTable].data());
}

void FillTables(const HuffmanCode& dc, const HuffmanCode& ac, int component, SkipMachine& machine) {
  constexpr int kBits = SkipEntry::kLookupBits;
  SkipEntry groups[1 << kBits];
  for (int width = 1; width < kBits; ++width)
    FillSkipTable(ac, width, groups, groups + (1 << width));
  const auto table = [&](Table which) { return machine.tables[component][which].data(); };
  FillSkipTable(dc, kBits, groups, table(kDcTable));
  FillSkipTable(ac, kBits, nullptr, table(kAcTable));
  FillSkipTable(ac, kBits, groups, table(kAcGroupTable));
}

template <typename Machine>
void Build(const McuCoding& coding, Machine& machine) {
  std::array<bool, kMaxComponents> filled{};
  for (int block = 0; block < coding.blocks; ++block) {
    const int component = coding.CodesOf(block);
    auto& [dc, ac] = machine.codes[block];
    dc = HuffmanCode(coding.codes[component].dc, HuffmanCode::Kind::kDc);
    ac = HuffmanCode(coding.codes[component].ac, HuffmanCode::Kind::kAc);
    if (!filled[component]) FillTables(dc, ac, component, machine);
    filled[component] = true;
    LinkStates(coding, block, machine);
  }
}

template <typename Machine>
const Machine& CachedMachine(const McuCoding& coding) {
  struct Cache {
    McuCoding coding;
    Machine machine;
  };
  thread_local const std::unique_ptr<Cache> cache = std::make_unique<Cache>();
  if (cache->coding != coding) {
    cache->coding = coding;
    Build(coding, cache->machine);
  }
  return cache->machine;
}

}  // namespace

const SkipMachine& SkipMachineFor(const McuCoding& coding) {
  return CachedMachine<SkipMachine>(coding);
}

const ValueMachine& ValueMachineFor(const McuCoding& coding) {
  return CachedMachine<ValueMachine>(coding);
}

}  // namespace feedline
