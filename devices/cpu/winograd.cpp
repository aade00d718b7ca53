#include "devices/cpu/winograd.h"

#include <algorithm>
#include <vector>

#include "devices/cpu/memory.h"
#include "devices/cpu/panels.h"
#include "devices/cpu/tile_kernel.h"
#include "devices/cpu/winograd_transforms.h"
#include "ir/slices.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::int64_t taps = WinogradTransforms::taps;
constexpr std::int64_t tile = WinogradTransforms::tile;
constexpr std::int64_t patch = WinogradTransforms::patch;
constexpr std::int64_t points = patch * patch;

/// Of one task. With more, their evaluated patches would leave the cache.
constexpr std::int64_t max_tiles = 32;
/// Of one point, for a chunk of the channels and a panel. All points' stay in cache.
constexpr std::int64_t max_weights = 1024;
constexpr std::int64_t min_task_work = 1 << 22;
constexpr std::int64_t tasks_per_thread = 2;

constexpr std::int64_t line = 64 / sizeof(float);

/// A matrix for each point. They lie an odd number of cache lines apart, and so in different sets.
struct Stack {
  Stack(std::int64_t rows, std::int64_t pitch) : pitch(pitch), stride(round_up(rows * pitch, line) | line) {}

  std::int64_t size() const { return points * stride; }
  template <class T>
  Square<T> row_of(T* data, std::int64_t row) const {
    return {data + (row * pitch), patch * stride, stride};
  }

  std::int64_t pitch;
  std::int64_t stride;
};

const std::byte* bytes_of(const float* data) { return reinterpret_cast<const std::byte*>(data); }

/// The kernel taken apart.
struct Parts {
  /// The kernel must outlive it.
  Parts(const ir::Kernel& kernel, const Hardware& hardware)
      : id(ir::first_reduction(kernel)),
        dot(kernel.code[id]),
        micro(microkernels_for(hardware, DType::f32)),
        transforms(winograd_transforms_for(hardware.vector_unit)),
        epilogue(kernel, axes_of({kernel.outer_axes()})) {
    epilogue.substitute(id, epilogue.load(0, axes_of({kernel.outer_axes()}), DType::f32));
    epilogue.copy_stores(ir::stores_of(kernel));
  }

  ir::ValueId id;
  ir::Instruction dot;
  Microkernels micro;
  WinogradTransforms transforms;
  TileKernel epilogue;
};

/// One launch.
class Convolution {
 public:
  Convolution(const ir::Kernel& kernel, const Parts& parts, Arguments arguments, const Panels& panels,
              const std::byte* packed)
      : kernel_(kernel), parts_(parts), arguments_(arguments), panels_(panels), packed_(packed) {}

  void run(std::int64_t wanted_tasks) const {
    Box grid = whole_;
    for (const int axis : {y_, x_}) grid.extents[axis] = ceil_divide(whole_.extents[axis], tile);
    const Blocks blocks(grid, parts_.dot.rows, max_tiles);
    const std::int64_t width = parts_.micro.panel_width;
    const std::int64_t panels = ceil_divide(whole_.extents[column_], width);
    // Tasks that share a block each evaluate its patches.
    const std::int64_t sharers = std::min(ceil_divide(wanted_tasks, blocks.count()), panels);
    const auto run_task = [&](std::int64_t number) {
      Box box = blocks.block(grid, number / sharers);
      for (const int axis : {y_, x_}) {
        box.start[axis] *= tile;
        box.extents[axis] = std::min(box.extents[axis] * tile, whole_.extents[axis] - box.start[axis]);
      }
      const std::int64_t first = number % sharers * panels / sharers;
      const std::int64_t end = ((number % sharers) + 1) * panels / sharers;
      Task(*this, box.narrowed(column_, first * width, (end - first) * width)).run();
    };
    if (wanted_tasks > 1) return parallel_for(blocks.count() * sharers, run_task);
    for (std::int64_t number = 0; number < blocks.count(); ++number) run_task(number);
  }

 private:
  struct TilePlace {
    Square<const float> pixels;
    std::int64_t height;  ///< Of the results that exist.
    std::int64_t width;
    std::int64_t result;  ///< The number of the first, in a box of whole tiles.
  };

  class Task {
   public:
    Task(const Convolution& launch, const Box& box) : launch_(launch), box_(box) {
      const std::int64_t patches = launch.chunks_ * patches_.size();
      const std::int64_t results = std::ssize(tiles_) * tile * tile * panel_width_;
      const std::int64_t total =
          patches + weights_.size() + products_.size() + results + (points * launch.channels_);
      patch_data_ = reinterpret_cast<float*>(thread_scratch(total * sizeof(float)));
      weight_data_ = patch_data_ + patches;
      product_data_ = weight_data_ + weights_.size();
      results_ = product_data_ + products_.size();
      staging_ = results_ + results;
    }

    void run() const {
      for (std::int64_t number = 0; number < std::ssize(tiles_); ++number) evaluate_patch(number);
      for (std::int64_t offset = 0; offset < box_.extents[launch_.column_]; offset += panel_width_) {
        const Box panel = box_.narrowed(launch_.column_, offset, panel_width_);
        for (std::int64_t chunk = 0; chunk < launch_.chunks_; ++chunk) multiply(panel, chunk);
        finish(panel);
      }
    }

   private:
    Box in_whole_tiles() const {
      Box box = box_;
      for (const int axis : {launch_.y_, launch_.x_}) box.extents[axis] = round_up(box.extents[axis], tile);
      return box;
    }

    std::vector<TilePlace> list_tiles() const {
      const ir::AxisMask image_axes = low_bits(launch_.y_);
      std::vector<std::int64_t> images(box_.points(image_axes));
      list_offsets(launch_.kernel_, launch_.arguments_, launch_.image_.slot, box_, image_axes, images.data());
      const auto* corner =
          reinterpret_cast<const float*>(base_at(launch_.kernel_, launch_.arguments_, launch_.image_, box_));
      const std::int64_t height = box_.extents[launch_.y_];
      const std::int64_t width = box_.extents[launch_.x_];
      std::vector<TilePlace> tiles;
      std::int64_t result = 0;
      for (const std::int64_t offset : images) {
        const Square<const float> image = {corner + offset, launch_.stride(launch_.y_),
                                           launch_.stride(launch_.x_)};
        for (std::int64_t y = 0; y < height; y += tile, result += tile * round_up(width, tile)) {
          for (std::int64_t x = 0; x < width; x += tile) {
            tiles.push_back({{image.at(y, x), image.row_stride, image.column_stride},
                             std::min(tile, height - y),
                             std::min(tile, width - x),
                             result + x});
          }
        }
      }
      return tiles;
    }

    void evaluate_patch(std::int64_t number) const {
      const TilePlace& place = tiles_[number];
      const std::int64_t channels = launch_.channels_;
      Square<const float> pixels = place.pixels;
      if (place.height < tile || place.width < tile) {
        const Square<float> copy = {staging_, patch * channels, channels};
        std::fill_n(staging_, points * channels, 0);
        for (std::int64_t y = 0; y < place.height + taps - 1; ++y) {
          for (std::int64_t x = 0; x < place.width + taps - 1; ++x)
            std::copy_n(pixels.at(y, x), channels, copy.at(y, x));
        }
        pixels = {copy.data, copy.row_stride, copy.column_stride};
      }
      for (std::int64_t chunk = 0; chunk < launch_.chunks_; ++chunk) {
        const std::int64_t depth = launch_.start_of(chunk + 1) - launch_.start_of(chunk);
        parts_.transforms.evaluate_pixels(
            pixels, patches_.row_of(patch_data_ + (chunk * patches_.size()), number), depth);
        pixels.data += depth;
      }
    }

    void multiply(const Box& panel, std::int64_t chunk) const {
      const std::int64_t column = panel.start[launch_.column_];
      const std::int64_t depth = launch_.start_of(chunk + 1) - launch_.start_of(chunk);
      const Panel first = launch_.weights_at(column, 0, chunk);
      const std::int64_t tap_stride = launch_.channels_ * first.depth_stride;
      parts_.transforms.evaluate_taps(
          {reinterpret_cast<const float*>(first.data), taps * tap_stride, tap_stride},
          weights_.row_of(weight_data_, 0), depth * first.depth_stride);

      const std::int64_t next_chunk = (chunk + 1) % launch_.chunks_;
      const std::int64_t next_column = next_chunk == 0 ? column + panel_width_ : column;
      const bool has_next = next_column < launch_.whole_.extents[launch_.column_];
      for (std::int64_t point = 0; point < points; ++point) {
        const Panel weights = {bytes_of(weight_data_ + (point * weights_.stride)), first.depth_stride};
        // Some of the products each prefetch a tap of the next chunk.
        constexpr std::int64_t interval = points / (taps * taps);
        const bool prefetches = has_next && point % interval == 0;
        parts_.micro.multiply(
            {.rows = std::ssize(tiles_),
             .columns = panel.extents[launch_.column_],
             .depth = depth,
             .a = {bytes_of(patch_data_ + (chunk * patches_.size()) + (point * patches_.stride)),
                   patches_.pitch, 1},
             .b = {&weights, 1},
             .c = reinterpret_cast<std::byte*>(product_data_ + (point * products_.stride)),
             .c_stride = products_.pitch,
             .accumulates = chunk > 0,
             .b_next =
                 prefetches ? launch_.weights_at(next_column, point / interval, next_chunk).data : nullptr},
            depth);
      }
    }

    void finish(const Box& panel) const {
      Tile results = {results_};
      in_whole_tiles().lay_out(parts_.dot.rows, panel_width_, results.strides);
      results.strides[launch_.column_] = 1;
      const std::int64_t length = round_up(panel.extents[launch_.column_], parts_.micro.lanes);
      for (std::int64_t number = 0; number < std::ssize(tiles_); ++number) {
        const TilePlace& place = tiles_[number];
        const Square<float> to = {results_ + (place.result * panel_width_), results.strides[launch_.y_],
                                  panel_width_};
        if (!parts_.transforms.interpolate(products_.row_of<const float>(product_data_, number), to,
                                           length)) {
          sum_plainly(place, panel, to);
        }
      }
      parts_.epilogue.run(launch_.arguments_, panel, {results});
    }

    void sum_plainly(const TilePlace& place, const Box& panel, Square<float> to) const {
      for (std::int64_t y = 0; y < place.height; ++y) {
        for (std::int64_t tap = 0; tap < taps * taps; ++tap) {
          const Panel weights = launch_.weights_at(panel.start[launch_.column_], tap, 0);
          parts_.micro.multiply(
              {.rows = place.width,
               .columns = panel.extents[launch_.column_],
               .depth = launch_.channels_,
               .a = {bytes_of(place.pixels.at(y + (tap / taps), tap % taps)), place.pixels.column_stride, 1},
               .b = {&weights, 1},
               .c = reinterpret_cast<std::byte*>(to.at(y, 0)),
               .c_stride = to.column_stride,
               .accumulates = tap > 0},
              Microkernels::max_run);
        }
      }
    }

    const Convolution& launch_;
    const Parts& parts_ = launch_.parts_;
    Box box_;
    std::int64_t panel_width_ = parts_.micro.panel_width;
    std::vector<TilePlace> tiles_ = list_tiles();
    Stack patches_{std::ssize(tiles_),
                   round_up(launch_.max_chunk(), line)};  ///< There is one for each chunk.
    Stack weights_{launch_.max_chunk(), panel_width_};
    Stack products_{std::ssize(tiles_), panel_width_};
    float* patch_data_;
    float* weight_data_;
    float* product_data_;
    float* results_;
    float* staging_;  ///< For a patch that the image does not fill.
  };

  std::int64_t stride(int axis) const {
    return static_cast<std::int64_t>(arguments_[kernel_.stride_argument(image_.slot, axis)]);
  }
  std::int64_t start_of(std::int64_t chunk) const { return chunk * channels_ / chunks_; }
  std::int64_t max_chunk() const { return ceil_divide(channels_, chunks_); }
  Panel weights_at(std::int64_t column, std::int64_t tap, std::int64_t chunk) const {
    return panels_.at(packed_, column, (tap * channels_) + start_of(chunk));
  }

  const ir::Kernel& kernel_;
  const Parts& parts_;
  Arguments arguments_;
  const Panels& panels_;
  const std::byte* packed_;
  const ir::Instruction& image_ = kernel_.code[parts_.dot.inputs[0]];
  Box whole_ = Box::of(kernel_, arguments_);
  int column_ = kernel_.outer_rank - 1;
  int x_ = column_ - 1;
  int y_ = x_ - 1;
  std::int64_t channels_ = whole_.points(kernel_.inner_axes()) / (taps * taps);
  /// Each is at least a vector long.
  std::int64_t chunks_ = ceil_divide(
      channels_, std::max<std::int64_t>(max_weights / parts_.micro.panel_width, 2 * parts_.micro.lanes));
};

class Winograd : public Routine {
 public:
  Winograd(const ir::Kernel& kernel, const std::string& code, const Hardware& hardware)
      : Routine(kernel, min_task_work), parts_(this->kernel(), hardware), object_(code) {
    TileKernel::attach(std::array{&parts_.epilogue}, object_);
  }

  void run(Arguments arguments, int threads) const override {
    const Panels panels(kernel(), parts_.dot, parts_.micro, arguments);
    const PackedMatrix packed(panels, threads);
    Convolution(kernel(), parts_, arguments, panels, packed.data())
        .run(task_count(arguments, threads, tasks_per_thread));
  }

 private:
  Parts parts_;
  codegen::LoadedObject object_;
};

}  // namespace

std::string compile_winograd(const ir::Kernel& kernel, const Hardware& hardware) {
  Parts parts(kernel, hardware);
  return TileKernel::compile(std::array{&parts.epilogue}, hardware);
}

std::unique_ptr<Routine> load_winograd(const ir::Kernel& kernel, const std::string& code,
                                       const Hardware& hardware) {
  return std::make_unique<Winograd>(kernel, code, hardware);
}

}  // namespace frit::devices::cpu
