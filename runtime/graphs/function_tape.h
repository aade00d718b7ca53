#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include <frit/recorded_function.h>

#include "runtime/graphs/taping.h"

// A call copies the taped windows into the stream's open one, with other storages in their slots. From there
// on they are ordinary ops: they hit the plan cache, become graphs, and fail as any others do.

namespace frit::detail {

/// What a `RecordedFunction` refers to.
class FunctionTape {
 public:
  FunctionTape(const std::vector<Tensor>& examples, const RecordedFunction::Body& body);

  std::vector<Tensor> call(const std::vector<Tensor>& inputs, Stream stream) const;
  bool writes(int input) const;
  bool draws() const { return !draws_.empty(); }
  std::vector<PlanExplanation> explain() const;

 private:
  class Call;

  static constexpr int temporary = -1;

  /// What a call puts in place of a storage that is more than one window's temporary. The inputs come first.
  struct Variable {
    enum class Kind : std::uint8_t {
      input,
      shared,  ///< The storage itself.
      fresh,
      copied,  ///< A fresh one that starts with its value, for an upload that is written or returned.
    };

    TensorHandle taped;
    Kind kind = Kind::shared;
    std::uint64_t own_handles = 1;
    bool is_made_here = false;  ///< Whether the tape gives it its first value.
    bool is_written = false;
    bool is_returned = false;
    /// For an input: the bytes that its offset must be a multiple of. 0 if it cannot have one.
    int offset_unit = 1;
    int last_window = -1;
  };

  /// An integer of a window that is the offset of a view of an input.
  struct Offset {
    std::uint32_t integer;
    int input;
    int element_bytes;
  };

  struct Window {
    streams::TapedWindow taped;
    std::vector<int> variables;  ///< For each slot.
    std::vector<Offset> offsets;
  };

  struct Output {
    int variable;
    Tensor taped;
  };

  int variable_of(const TensorHandle& handle);
  void add_window(streams::TapedWindow taped);
  void separate_offsets(Window& window);
  void choose_kinds();

  FusionServer& server_;
  std::vector<Tensor> stand_ins_;
  std::vector<Variable> variables_;
  std::unordered_map<const Storage*, int> numbers_;
  std::vector<Window> windows_;
  std::vector<Output> outputs_;
  std::int64_t bytes_ = 0;  ///< Of each window's slots.
  runtime::Draws draws_;
  mutable std::once_flag first_call_;
};

}  // namespace frit::detail
