#pragma once

#include <string>
#include <vector>

// What `initialize` hands to torch's dispatcher. Each is in the file of its name, and is called once.

namespace torch_frit {

void register_device_guard();
void register_graphs();
void register_profiler();
void register_memory_ops();
void register_pinned();
void register_copy();
void register_fallback();
void register_autocast();
void register_attention_choice();

/// Returns the names in the tables that this version of torch does not know.
std::vector<std::string> register_lowerings();

/// All of these, the first time that it is called. Returns what `register_lowerings` did.
const std::vector<std::string>& register_everything();

}  // namespace torch_frit
