// The only file that knows libjpeg-turbo's internals.
#include "core/image/jpeg_stage.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/image/canvas.h"
#include "core/image/jpeg_indexer.h"
#include "core/image/jpeg_mcu_source.h"
#include "core/image/jpeg_reader.h"
#include "core/image/jpeg_window.h"

// These need <jpeglib.h> first.
#include <jerror.h>
#include <jpegint.h>

static_assert(LIBJPEG_TURBO_VERSION_NUMBER / 1000 == 2001,
              "This file relies on the internals of libjpeg-turbo 2.1. For another version, check "
              "ShrinkFrame against jdinput.c and SupplyMcu against jdcoefct.c, and run the tests.");

namespace feedline {
namespace {

static_assert(kMaxMcuBlocks == D_MAX_BLOCKS_IN_MCU && kMaxComponents == MAX_COMPS_IN_SCAN);

int DivideRoundingUp(int a, int b) { return (a + b - 1) / b; }

bool IsOneSequentialScan(const jpeg_decompress_struct& info) {
  return !info.arith_code && !info.inputctl->has_multiple_scans;
}

// Makes the library take `window` for the whole picture. It then asks for just the window's MCUs,
// and spends nothing on the rows above or the columns beside.
void ShrinkFrame(const Rect& window, int reduction, jpeg_decompress_struct& info) {
  const int width =
      std::min<int>(window.width * reduction, info.image_width - window.x * reduction);
  const int height =
      std::min<int>(window.height * reduction, info.image_height - window.y * reduction);
  const Size unit{info.max_h_samp_factor * DCTSIZE, info.max_v_samp_factor * DCTSIZE};
  info.image_width = width;
  info.image_height = height;
  info.total_iMCU_rows = DivideRoundingUp(height, unit.height);
  for (jpeg_component_info& component : absl::MakeSpan(info.comp_info, info.num_components)) {
    component.width_in_blocks = DivideRoundingUp(width * component.h_samp_factor, unit.width);
    component.height_in_blocks = DivideRoundingUp(height * component.v_samp_factor, unit.height);
  }
}

HuffmanSpec ToSpec(const JHUFF_TBL& table) {
  HuffmanSpec spec;
  std::copy_n(table.bits + 1, spec.counts.size(), spec.counts.begin());
  std::copy_n(table.huffval, spec.symbols.size(), spec.symbols.begin());
  return spec;
}

// Only after the start has the library checked the tables, and supplied the standard ones.
JpegScan DescribeScan(const jpeg_decompress_struct& info, Size stored,
                      absl::Span<const uint8_t> data) {
  const Size mcu = McuSize(info);
  JpegScan scan{
      data,
      {DivideRoundingUp(stored.width, mcu.width), DivideRoundingUp(stored.height, mcu.height)}};
  scan.interval = info.restart_interval == 0 ? scan.mcu_count() : info.restart_interval;
  McuCoding& coding = scan.coding;
  coding.components = info.comps_in_scan;
  coding.blocks = info.blocks_in_MCU;
  std::copy_n(info.MCU_membership, coding.blocks, coding.component_of.begin());
  for (int c = 0; c < coding.components; ++c) {
    const jpeg_component_info& component = *info.cur_comp_info[c];
    coding.codes[c] = {ToSpec(*info.dc_huff_tbl_ptrs[component.dc_tbl_no]),
                       ToSpec(*info.ac_huff_tbl_ptrs[component.ac_tbl_no])};
  }
  return scan;
}

std::shared_ptr<const EntryPoints> FindEntryPoints(const JpegScan& scan,
                                                   const StoredRequest& request) {
  std::shared_ptr<const DecodeHints>* const hints = request.hints;
  if (hints != nullptr) {
    auto given = std::dynamic_pointer_cast<const EntryPoints>(*hints);
    if (given != nullptr && given->Fit(scan)) return given;
  }
  std::shared_ptr<const EntryPoints> points = IndexScan(scan, request.buffers);
  if (points != nullptr && hints != nullptr && *hints == nullptr &&
      points->bytes() <= EntryPoints::MaxBytes(request.file.size())) {
    *hints = points;
  }
  return points;
}

// Points the library at decoded blocks, with no copy. It zeroes them before it asks again.
boolean SupplyMcu(j_decompress_ptr info, JBLOCKROW* blocks) {
  auto* const mcu = reinterpret_cast<JBLOCKROW>(static_cast<McuSource*>(info->client_data)->Next());
  if (mcu == nullptr) ERREXIT(info, JERR_INPUT_EOF);
  for (int i = 0; i < info->blocks_in_MCU; ++i) blocks[i] = mcu + i;
  return TRUE;
}

Rect McusOf(const Rect& window, Size mcu, int reduction) {
  return {window.x * reduction / mcu.width, window.y * reduction / mcu.height,
          DivideRoundingUp(window.width * reduction, mcu.width),
          DivideRoundingUp(window.height * reduction, mcu.height)};
}

}  // namespace

std::optional<Image> DecodeJpegWithStage(const StoredRequest& request) {
  JpegReader reader(request.file.span());
  jpeg_decompress_struct& info = reader.info();
  if (!reader.ReadHeader().ok() || reader.size() != request.header.size ||
      !IsOneSequentialScan(info)) {
    return std::nullopt;
  }
  const Rect& region = request.region;
  const Rect window = WindowAround(region, info, request.reduction);
  ShrinkFrame(window, request.reduction, info);
  if (!reader.Start(request.reduction).ok()) return std::nullopt;

  const JpegScan scan =
      DescribeScan(info, request.header.size, request.file.span().subspan(reader.position()));
  const std::shared_ptr<const EntryPoints> points = FindEntryPoints(scan, request);
  if (points == nullptr) return std::nullopt;
  McuSource source(scan, *points, McusOf(window, McuSize(info), request.reduction),
                   request.buffers);
  info.client_data = &source;
  info.entropy->decode_mcu = SupplyMcu;

  const Rect inside{region.x - window.x, region.y - window.y, region.width, region.height};
  const int rows = inside.y + inside.height;
  const Canvas canvas({window.width, rows}, info.output_components, request.buffers);
  if (!reader.ReadRows(rows, canvas.row(0), canvas.stride()).ok()) return std::nullopt;
  return canvas.ToImage(inside);
}

}  // namespace feedline
