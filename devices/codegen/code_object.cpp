// LLD cannot run in this process: each link resets LLVM's options, which other threads are compiling under.
// Little of it is needed. One object that refers only to itself, and by distances, has to be given addresses
// and a table of dynamic symbols.
//
// The result has one segment, as AMD's loader makes one allocation of them all. An address is also the offset
// in the file.

#include "devices/codegen/code_object.h"

#include <algorithm>
#include <array>
#include <vector>

#include <elf.h>

#include "support/arithmetic.h"
#include "support/error.h"

namespace frit::codegen {
namespace {

/// The relocations that hold a distance: all of its 64 bits, or either half.
enum class Relocation : std::uint32_t { whole = 5, lower_half = 10, upper_half = 11 };

constexpr int segment_count = 3;
constexpr int page_bytes = 4096;

template <class T>
std::vector<T> records_in(std::string_view bytes) {
  std::vector<T> records(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(T));
  return records;
}

template <class Records>
std::string bytes_of(const Records& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof records[0]};
}

struct Section {
  std::string name;
  Elf64_Shdr header{};
  std::string bytes;

  bool is_loaded() const { return (header.sh_flags & SHF_ALLOC) != 0; }
};

class Linker {
 public:
  explicit Linker(std::string_view object)
      : file_(records_in<Elf64_Ehdr>(object.substr(0, sizeof file_)).at(0)) {
    const auto headers =
        records_in<Elf64_Shdr>(object.substr(file_.e_shoff, file_.e_shnum * sizeof(Elf64_Shdr)));
    const auto contents = [&](const Elf64_Shdr& header) {
      return object.substr(header.sh_offset, header.sh_size);
    };
    const char* section_names = contents(headers[file_.e_shstrndx]).data();
    for (const Elf64_Shdr& header : headers) {
      const bool is_kept =
          header.sh_size > 0 && (header.sh_type == SHT_PROGBITS || header.sh_type == SHT_NOTE);
      new_numbers_.push_back(
          is_kept ? add({section_names + header.sh_name, header, std::string(contents(header))}) : 0);
      if (header.sh_type == SHT_RELA)
        relocations_.emplace_back(header.sh_info, records_in<Elf64_Rela>(contents(header)));
      if (header.sh_type != SHT_SYMTAB) continue;
      symbols_ = records_in<Elf64_Sym>(contents(header));
      first_global_ = header.sh_info;
      symbol_names_ = contents(headers[header.sh_link]);
    }
  }

  std::string link() {
    add_tables();
    const Elf64_Off loaded_bytes = place(sizeof file_ + (segment_count * sizeof(Elf64_Phdr)), true);
    file_.e_shoff = round_up(place(loaded_bytes, false), alignof(Elf64_Shdr));
    for (const auto& [section, relocations] : relocations_) {
      for (const Elf64_Rela& relocation : relocations) apply(relocation, sections_[new_numbers_[section]]);
    }
    fill_tables();
    return write(loaded_bytes);
  }

 private:
  Elf64_Half add(Section section) {
    sections_.push_back(std::move(section));
    return sections_.size() - 1;
  }

  Section& find(std::string_view name) { return *std::ranges::find(sections_, name, &Section::name); }

  /// With their final sizes. Some of AMD's tools read the ordinary symbols, and some the dynamic ones.
  void add_tables() {
    const auto table = [&](const char* name, Elf64_Word type, Elf64_Xword flags, Elf64_Word link,
                           Elf64_Xword record_bytes, std::string bytes) {
      const Elf64_Word first_global = type == SHT_DYNSYM || type == SHT_SYMTAB ? 1 : 0;
      return add({name,
                  {.sh_type = type,
                   .sh_flags = flags,
                   .sh_link = link,
                   .sh_info = first_global,
                   .sh_addralign = 8,
                   .sh_entsize = record_bytes},
                  std::move(bytes)});
    };
    const auto count = static_cast<Elf64_Word>(1 + symbols_.size() - first_global_);
    // One bucket, whose chain runs from the last symbol to the first.
    std::vector<Elf64_Word> hash = {1, count, count - 1, 0};
    for (Elf64_Word symbol = 1; symbol < count; ++symbol) hash.push_back(symbol - 1);

    const std::string room(count * sizeof(Elf64_Sym), '\0');
    const Elf64_Half names = table(".dynstr", SHT_STRTAB, SHF_ALLOC, 0, 0, symbol_names_);
    const Elf64_Half symbols = table(".dynsym", SHT_DYNSYM, SHF_ALLOC, names, sizeof(Elf64_Sym), room);
    table(".hash", SHT_HASH, SHF_ALLOC, symbols, sizeof(Elf64_Word), bytes_of(hash));
    table(".dynamic", SHT_DYNAMIC, SHF_ALLOC, names, sizeof(Elf64_Dyn), dynamic_entries());
    table(".symtab", SHT_SYMTAB, 0, names, sizeof(Elf64_Sym), room);

    file_.e_shstrndx = table(".shstrtab", SHT_STRTAB, 0, 0, 0, "");
    for (Section& section : sections_) {
      section.header.sh_name = sections_.back().bytes.size();
      sections_.back().bytes += section.name + '\0';
    }
  }

  std::string dynamic_entries() {
    return bytes_of(std::to_array<Elf64_Dyn>({{DT_SYMTAB, {find(".dynsym").header.sh_addr}},
                                              {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                              {DT_STRTAB, {find(".dynstr").header.sh_addr}},
                                              {DT_STRSZ, {symbol_names_.size()}},
                                              {DT_HASH, {find(".hash").header.sh_addr}},
                                              {DT_NULL, {0}}}));
  }

  /// Lays out the sections that are loaded, or the others. Returns where they end.
  Elf64_Off place(Elf64_Off offset, bool loaded) {
    for (Section& section : sections_) {
      Elf64_Shdr& header = section.header;
      if (header.sh_type == SHT_NULL || section.is_loaded() != loaded) continue;
      header.sh_offset = round_up(offset, std::max<Elf64_Xword>(header.sh_addralign, 1));
      header.sh_addr = loaded ? header.sh_offset : 0;
      header.sh_size = section.bytes.size();
      header.sh_flags &= ~Elf64_Xword{SHF_EXCLUDE};
      offset = header.sh_offset + header.sh_size;
    }
    return offset;
  }

  Elf64_Sym placed(Elf64_Sym symbol) const {
    if (symbol.st_shndx == SHN_ABS) return symbol;
    if (symbol.st_shndx == SHN_UNDEF || new_numbers_.at(symbol.st_shndx) == 0) {
      fail<DeviceError>("a kernel needs the outside symbol {}", &symbol_names_[symbol.st_name]);
    }
    symbol.st_shndx = new_numbers_[symbol.st_shndx];
    symbol.st_value += sections_[symbol.st_shndx].header.sh_addr;
    return symbol;
  }

  void apply(const Elf64_Rela& relocation, Section& section) const {
    const Elf64_Addr target =
        placed(symbols_.at(ELF64_R_SYM(relocation.r_info))).st_value + relocation.r_addend;
    const std::string distance =
        bytes_of(std::array{target - (section.header.sh_addr + relocation.r_offset)});
    const auto put = [&](std::size_t first, std::size_t count) {
      section.bytes.replace(relocation.r_offset, count, distance, first, count);
    };
    switch (static_cast<Relocation>(ELF64_R_TYPE(relocation.r_info))) {
      case Relocation::whole: return put(0, 8);
      case Relocation::lower_half: return put(0, 4);
      case Relocation::upper_half: return put(4, 4);
    }
    fail<DeviceError>("a kernel has a relocation of type {}", ELF64_R_TYPE(relocation.r_info));
  }

  void fill_tables() {
    std::vector<Elf64_Sym> exported(1);
    for (std::size_t symbol = first_global_; symbol < symbols_.size(); ++symbol)
      exported.push_back(placed(symbols_[symbol]));
    find(".symtab").bytes = find(".dynsym").bytes = bytes_of(exported);
    find(".dynamic").bytes = dynamic_entries();
  }

  std::string write(Elf64_Off loaded_bytes) {
    const auto segment = [](Elf64_Word type, const Elf64_Shdr& of) {
      return Elf64_Phdr{type,       PF_R,       of.sh_offset, of.sh_addr,
                        of.sh_addr, of.sh_size, of.sh_size,   of.sh_addralign};
    };
    const std::array<Elf64_Phdr, segment_count> segments = {
        Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, 0, 0, loaded_bytes, loaded_bytes, page_bytes},
        segment(PT_DYNAMIC, find(".dynamic").header), segment(PT_NOTE, find(".note").header)};
    file_.e_type = ET_DYN;
    file_.e_phoff = sizeof file_;
    file_.e_phentsize = sizeof(Elf64_Phdr);
    file_.e_phnum = segment_count;
    file_.e_shnum = sections_.size();

    // HIP is given no size. It takes the file to end with the sections' headers.
    std::string image = bytes_of(std::array{file_}) + bytes_of(segments);
    image.resize(file_.e_shoff);
    for (const Section& section : sections_) {
      image.replace(section.header.sh_offset, section.bytes.size(), section.bytes);
      image += bytes_of(std::array{section.header});
    }
    return image;
  }

  Elf64_Ehdr file_;
  std::vector<Section> sections_ = {Section()};
  std::vector<Elf64_Half> new_numbers_;  ///< For each of the object's sections. 0 if it is dropped.
  std::vector<std::pair<Elf64_Word, std::vector<Elf64_Rela>>>
      relocations_;  ///< By the section that they change.
  std::vector<Elf64_Sym> symbols_;
  std::size_t first_global_ = 0;
  std::string symbol_names_;
};

}  // namespace

std::string link_code_object(std::string_view object) { return Linker(object).link(); }

}  // namespace frit::codegen
