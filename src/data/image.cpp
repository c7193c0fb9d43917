#include "data/image.hpp"

#include <fmt/format.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::string_view png_start = "\x89PNG\r\n\x1a\n";
constexpr std::string_view jpeg_start = "\xff\xd8\xff";

// As the file stores them.
struct Pixels {
  ImageSize size{};
  int channels = 0;
  int sample_bytes = 1;  ///< The more significant comes first.
  std::vector<std::uint8_t> bytes{};
  int orientation = 1;  ///< Exif's.

  void allocate(const InputFile& file) {
    const std::int64_t count = std::int64_t{size.width} * size.height;
    if (count > max_pixels) {
      throw InputError(fmt::format("{} is {} x {}; the limit is {} pixels", file.name(), size.width,
                                   size.height, max_pixels));
    }
    bytes.resize(count * channels * sample_bytes);
  }

  [[nodiscard]] bool lies_on_its_side() const { return orientation >= 5; }

  // Of the picture as a viewer shows it.
  [[nodiscard]] float at(std::int64_t x, std::int64_t y, int channel) const {
    if (lies_on_its_side()) std::swap(x, y);
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) x = size.width - 1 - x;
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) y = size.height - 1 - y;
    const std::uint8_t* sample = &bytes[((((y * size.width) + x) * channels) + channel) * sample_bytes];
    return sample_bytes == 1 ? static_cast<float>(sample[0]) / 255
                             : static_cast<float>((sample[0] << 8) + sample[1]) / 65535;
  }

  [[nodiscard]] bool is_opaque() const {
    for (std::size_t end = 0; channels % 2 == 0 && end < bytes.size();) {
      end += static_cast<std::size_t>(channels) * sample_bytes;
      if (bytes[end - 1] != 255 || bytes[end - sample_bytes] != 255) return false;
    }
    return true;
  }
};

[[noreturn]] void refuse(const InputFile& file, std::string_view fault) {
  throw InputError(fmt::format("{} cannot be read as a picture: {}", file.name(), printable(fault)));
}

// libpng's errors must not return. It holds nothing on its stack, so they can be exceptions.
class PngReader {
 public:
  explicit PngReader(const InputFile& file)
      : file_(file),
        rest_(file.bytes()),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Pixels read() {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, take);
    png_read_info(png_, info_);
    png_set_expand(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    Pixels pixels{.size = {static_cast<int>(png_get_image_width(png_, info_)),
                           static_cast<int>(png_get_image_height(png_, info_))},
                  .channels = png_get_channels(png_, info_),
                  .sample_bytes = png_get_bit_depth(png_, info_) / 8};
    pixels.allocate(file_);
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < pixels.size.height; ++y)
        png_read_row(png_, &pixels.bytes[y * png_get_rowbytes(png_, info_)], nullptr);
    }
    return pixels;
  }

 private:
  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    refuse(static_cast<PngReader*>(png_get_error_ptr(png))->file_, message);
  }
  static void take(png_structp png, png_bytep bytes, std::size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(bytes), count));
  }

  const InputFile& file_;
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
};

Pixels read_jpeg(const InputFile& file) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.bytes().data());
  const std::size_t size = file.bytes().size();
  const std::unique_ptr<void, int (*)(tjhandle)> jpeg(tjInitDecompress(), tjDestroy);
  if (!jpeg) throw std::bad_alloc();
  Pixels pixels;
  int subsampling = 0;
  int colours = 0;
  if (tjDecompressHeader3(jpeg.get(), bytes, size, &pixels.size.width, &pixels.size.height, &subsampling,
                          &colours) != 0)
    refuse(file, tjGetErrorStr2(jpeg.get()));
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) refuse(file, "it is in CMYK; save it in RGB");
  pixels.channels = colours == TJCS_GRAY ? 1 : 3;
  pixels.allocate(file);
  if (tjDecompress2(jpeg.get(), bytes, size, pixels.bytes.data(), 0, 0, 0,
                    colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0)
    refuse(file, tjGetErrorStr2(jpeg.get()));

  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(bytes, static_cast<unsigned>(std::min<std::size_t>(size, 1 << 20))),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry != nullptr && entry->size == 2) {
    const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
    if (orientation <= 8) pixels.orientation = orientation;
  }
  return pixels;
}

}  // namespace

bool is_image(std::string_view bytes) {
  return bytes.starts_with(png_start) || bytes.starts_with(jpeg_start);
}

std::vector<std::string> channel_names(int channels) {
  std::vector<std::string> names{"gray"};
  if (channels >= 3) names = {"red", "green", "blue"};
  if (channels % 2 == 0) names.emplace_back("alpha");
  return names;
}

Table read_image(const InputFile& file, const DataOptions& options) {
  const bool is_png = file.bytes().starts_with(png_start);
  const Pixels pixels = is_png ? PngReader(file).read() : read_jpeg(file);
  const int channels = pixels.channels - (pixels.channels % 2 == 0 && pixels.is_opaque() ? 1 : 0);
  const ImageSize size =
      pixels.lies_on_its_side() ? ImageSize{pixels.size.height, pixels.size.width} : pixels.size;
  const std::int64_t rows = std::int64_t{size.width} * size.height;
  const auto cells = std::make_shared<std::vector<float>>();
  cells->reserve(rows * (2 + channels));
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      cells->insert(cells->end(), {pixel_centre(x, size.width), pixel_centre(y, size.height)});
      for (int channel = 0; channel < channels; ++channel) cells->push_back(pixels.at(x, y, channel));
    }
  }

  DataOptions named = options;
  named.names = channel_names(channels);
  if (named.targets.empty()) {
    named.targets = named.names;
    std::erase_if(named.targets, [&](const std::string& name) {
      return name == options.weights || std::ranges::count(options.ignore, name) > 0;
    });
  }
  named.names.insert(named.names.begin(), {"x", "y"});
  Table table = table_of(MatrixView::row_major(cells->data(), rows, 2 + channels), {}, named, file.name());
  table.layout = fmt::format("a {} of {} x {}", is_png ? "PNG" : "JPEG", size.width, size.height);
  table.image = size;
  table.storage.push_back(cells);
  return table;
}

std::string encode_png(ImageSize size, int channels, const std::vector<std::uint8_t>& samples) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(size.width),
                  .height = static_cast<png_uint_32>(size.height),
                  .format = (channels >= 3 ? PNG_FORMAT_FLAG_COLOR : 0) |
                            (channels % 2 == 0 ? PNG_FORMAT_FLAG_ALPHA : 0)};
  png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(length, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &length, 0, samples.data(), 0, nullptr) == 0)
    throw OutputError(fmt::format("the PNG cannot be made: {}", image.message));
  bytes.resize(length);
  return bytes;
}

}  // namespace hingefit
