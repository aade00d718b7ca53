#include "examples/gpt2/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <frit/creation.h>
#include <frit/elementwise.h>
#include <nlohmann/json.hpp>

namespace gpt2 {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.

std::optional<frit::DType> dtype_named(std::string_view name) {
  if (name == "F32") return frit::DType::f32;
  if (name == "F16") return frit::DType::f16;
  if (name == "BF16") return frit::DType::bf16;
  return std::nullopt;
}

}  // namespace

Safetensors::Safetensors(const Path& path) : path_(path), file_(open_file(path)) {
  const std::uint64_t file_bytes = file_size(path);
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, read(0, sizeof header_bytes).data(), sizeof header_bytes);
  if (header_bytes > std::min(max_header_bytes, file_bytes - sizeof header_bytes)) {
    throw FileError(path, "cut short, or not a safetensors file: it has {} bytes, and claims a header of {}",
                    file_bytes, header_bytes);
  }
  data_offset_ = sizeof header_bytes + header_bytes;

  const nlohmann::json header = parse_object(read(sizeof header_bytes, header_bytes), path);
  std::uint64_t claimed_bytes = 0;
  for (const auto& [name, fields] : header.items()) {
    if (name == "__metadata__") continue;
    Entry& entry = entries_[name];
    try {
      fields.at("dtype").get_to(entry.dtype);
      fields.at("shape").get_to(entry.shape);
      fields.at("data_offsets").at(0).get_to(entry.begin);
      fields.at("data_offsets").at(1).get_to(entry.end);
    } catch (const nlohmann::json::exception&) {
      throw FileError(path, "`{}` lacks a valid dtype, shape or data_offsets", name);
    }
    if (entry.begin > entry.end || entry.end > file_bytes - data_offset_) {
      throw FileError(path, "cut short or damaged: `{}` lies at bytes {} to {} of the data, which has {}",
                      name, entry.begin, entry.end, file_bytes - data_offset_);
    }
    claimed_bytes += entry.end - entry.begin;
  }
  // The format allows no gaps, so spare bytes mean that the data has shifted, as in a transfer in text mode.
  if (claimed_bytes != file_bytes - data_offset_) {
    throw FileError(path, "damaged: its tensors take {} bytes, but its data has {}", claimed_bytes,
                    file_bytes - data_offset_);
  }
}

frit::Tensor Safetensors::load(const std::string& name, const frit::Dims& shape, frit::Device device) {
  if (!contains(name)) throw FileError(path_, "there is no tensor `{}`", name);
  const Entry& entry = entries_.at(name);
  const std::optional<frit::DType> dtype = dtype_named(entry.dtype);
  if (!dtype) throw FileError(path_, "`{}` is {}; use F32, F16 or BF16", name, entry.dtype);
  if (!std::ranges::equal(entry.shape, shape)) {
    throw FileError(path_, "`{}` has shape [{}], but config.json implies {}", name,
                    fmt::join(entry.shape, ","), to_string(shape));
  }
  const std::uint64_t bytes = entry.end - entry.begin;
  const std::uint64_t elements = frit::Layout::contiguous(shape).element_count();
  if (bytes % size_of(*dtype) != 0 || bytes / size_of(*dtype) != elements) {
    throw FileError(path_, "`{}` has {} bytes for {} elements of {}", name, bytes, elements, entry.dtype);
  }
  const std::string data = read(data_offset_ + entry.begin, bytes);
  return cast(frit::from_bytes(std::as_bytes(std::span(data)), shape, *dtype, device), frit::DType::f32);
}

std::string Safetensors::read(std::uint64_t offset, std::uint64_t count) {
  std::string bytes(count, '\0');
  if (!file_.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    throw FileError(path_, "cut short: cannot read {} bytes at offset {}", count, offset);
  }
  return bytes;
}

}  // namespace gpt2
