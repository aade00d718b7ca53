#include "support/build_id.h"

#include <span>

#include <fmt/ranges.h>
#include <link.h>

#include "support/arithmetic.h"

namespace frit {
namespace {

std::string find_in_notes(const unsigned char* notes, std::size_t size) {
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    at += sizeof(*note) + round_up(note->n_namesz, 4);
    if (note->n_type == NT_GNU_BUILD_ID) {
      return fmt::format("{:02x}", fmt::join(std::span(notes + at, note->n_descsz), ""));
    }
    at += round_up(note->n_descsz, 4);
  }
  return "";
}

int search_binary(dl_phdr_info* binary, std::size_t /*size*/, void* result) {
  const auto own_address = reinterpret_cast<ElfW(Addr)>(&find_in_notes);
  bool is_ours = false;
  std::string id;
  for (const ElfW(Phdr) & segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
    const ElfW(Addr) start = binary->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && own_address - start < segment.p_memsz) is_ours = true;
    if (segment.p_type == PT_NOTE && id.empty()) {
      id = find_in_notes(reinterpret_cast<const unsigned char*>(start), segment.p_memsz);
    }
  }
  if (is_ours) *static_cast<std::string*>(result) = id;
  return is_ours ? 1 : 0;
}

}  // namespace

std::string build_id() {
  std::string id;
  dl_iterate_phdr(search_binary, &id);
  return id;
}

}  // namespace frit
