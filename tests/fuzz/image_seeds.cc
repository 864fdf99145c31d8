// Writes small image files of every kind to a folder, for image_fuzzer to start from.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "tests/core/image/encoders.h"

namespace feedline {
namespace {

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  const auto picture = [&](int channels, Size size = {35, 27}) {
    return TestPicture(size, channels, seeds.size());
  };
  for (const Size sampling : {Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 2}}) {
    for (const int restart_interval : {0, 3}) {
      JpegOptions options{
          .quality = 97, .sampling = sampling, .restart_interval = restart_interval};
      // Large enough for several pieces and entry points.
      seeds.push_back(EncodeJpeg(picture(3, {131, 99}).view, options));
      options.quality = 50;
      options.optimize = true;
      seeds.push_back(EncodeJpeg(picture(3).view, options));
    }
    seeds.push_back(EncodeJpeg(picture(3).view, {.sampling = sampling, .progressive = true}));
  }
  seeds.push_back(EncodeJpeg(picture(1).view, {.orientation = 6}));
  seeds.push_back(EncodeJpeg(picture(3).view, {.arithmetic = true}));
  seeds.push_back(EncodeJpeg(picture(3).view, {.color_space = JCS_RGB}));
  seeds.push_back(EncodeJpeg(picture(4).view, {.color_space = JCS_YCCK}));
  for (const bool variant : {false, true}) {
    for (const int channels : {1, 2, 3, 4}) {
      seeds.push_back(EncodePng(picture(channels, {11, 9}).view, /*interlaced=*/variant));
      if (channels >= 3) seeds.push_back(EncodeWebp(picture(channels).view, /*lossless=*/variant));
    }
  }
  return seeds;
}

}  // namespace
}  // namespace feedline

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: image_seeds FOLDER\n";
    return 2;
  }
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  int number = 0;
  for (const std::string& seed : feedline::Seeds()) {
    std::ofstream file(folder / ("seed" + std::to_string(number++)), std::ios::binary);
    if (!(file << seed)) return 1;
  }
  return 0;
}
