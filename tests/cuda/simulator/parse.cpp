// Reads the PTX that LLVM writes. `ptxas` has judged the text by then, so declarations and types are trusted,
// and a register comes into being when it is first named.

#include <optional>
#include <unordered_map>

#include "tests/cuda/simulator/statement.h"
#include "tests/cuda/simulator/tokens.h"

namespace frit::simulator {
namespace {

Word parse_number(std::string_view text) {
  const bool is_float = text.starts_with("0f") || text.starts_with("0d");
  return std::stoull(std::string(text.substr(is_float ? 2 : 0)), nullptr, is_float ? 16 : 0);
}

std::optional<Type> parse_type(std::string_view text) {
  if (text == "pred") return Type{'p', 1};
  const std::string_view bits = text.substr(1);
  const bool has_width = bits == "8" || bits == "16" || bits == "32" || bits == "64";
  if (!has_width || text.find_first_of("busf") != 0) return std::nullopt;
  return Type{text.front(), static_cast<int>(parse_number(bits))};
}

class Parser {
 public:
  explicit Parser(Program& program) : program_(program), tokens_(program.text) {}

  void parse_module() {
    while (!tokens_.done()) {
      const std::string_view directive = tokens_.next();
      if (directive == ".version" || directive == ".target" || directive == ".address_size") {
        tokens_.next();
      } else if (directive == ".global" || directive == ".shared") {
        parse_array(directive == ".shared");
      } else if (directive == ".extern") {
        tokens_.expect(".shared");
        program_.launch_memory = symbols_[declared_name()] = new_constant(0);
        tokens_.skip_past(";");
      } else if (directive == ".entry" || directive == ".func") {
        parse_function(directive == ".entry");
      } else if (directive != ".visible") {
        throw Fault(CUDA_ERROR_INVALID_PTX, "unknown directive `{}`", directive);
      }
    }
    for (const auto& [instruction, label] : jumps_) program_.code[instruction].target = labels_.at(label);
  }

 private:
  struct Function {
    std::unordered_map<std::string_view, Operand> names;
    std::vector<Operand> parameters;
    Operand result = 0;
    std::optional<Operand> return_address;  ///< A kernel has none.
  };

  int here() const { return static_cast<int>(program_.code.size()); }

  Operand new_constant(Word value) {
    program_.constants.emplace_back().fill(value);
    return ~static_cast<Operand>(program_.constants.size() - 1);
  }

  Operand constant(Word value) {
    if (!numbers_.contains(value)) numbers_[value] = new_constant(value);
    return numbers_[value];
  }

  Operand operand(std::string_view token) {
    if (token.find_first_of("-0123456789") == 0) return constant(parse_number(token));
    if (const auto symbol = symbols_.find(token); symbol != symbols_.end()) return symbol->second;
    if (token.find('.') != std::string_view::npos) {
      throw Fault(CUDA_ERROR_INVALID_PTX, "unknown register {}", token);
    }
    const auto [name, is_new] = function_->names.try_emplace(token, program_.register_count);
    if (is_new) ++program_.register_count;
    return name->second;
  }

  /// From its type on, a declaration has modifiers and numbers, and then the name.
  std::string_view declared_name() {
    while (tokens_.peek().find_first_of(".0123456789") == 0) tokens_.next();
    return tokens_.next();
  }

  void parse_array(bool is_shared) {
    tokens_.expect(".align");
    tokens_.next();
    tokens_.expect(".b8");
    const std::string_view name = tokens_.next();
    tokens_.expect("[");
    const Word bytes = parse_number(tokens_.next());
    tokens_.expect("]");
    const Word address = (is_shared ? program_.shared : program_.global).allocate(bytes);
    symbols_[name] = constant(address);
    if (!is_shared) {
      program_.tables.push_back(address);
      std::byte* data = program_.global.find(address, bytes);
      std::fill_n(data, bytes, std::byte{0});
      if (tokens_.accept("=")) {
        while (tokens_.next() != "}") *data++ = static_cast<std::byte>(parse_number(tokens_.next()));
      }
    }
    tokens_.expect(";");
  }

  Entry::Parameter declare_entry_parameter(std::string_view name) {
    if (!tokens_.accept("[")) return {function_->names[name] = new_constant(0)};
    const Word bytes = parse_number(tokens_.next());
    tokens_.expect("]");
    const Word address = program_.parameters.allocate(bytes);
    return {symbols_[name] = constant(address), address, bytes / sizeof(Word)};
  }

  void parse_function(bool is_entry) {
    std::string_view result;
    if (tokens_.accept("(")) {
      result = declared_name();
      tokens_.expect(")");
    }
    const std::string_view name = tokens_.next();
    function_ = &functions_[name];
    function_->parameters.clear();
    std::vector<Entry::Parameter> entry_parameters;
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      const std::string_view parameter = declared_name();
      if (is_entry) entry_parameters.push_back(declare_entry_parameter(parameter));
      function_->parameters.push_back(operand(parameter));
      tokens_.accept(",");
    }
    if (is_entry) {
      Entry& entry = program_.entries[std::string(name)] = {here(), entry_parameters};
      if (tokens_.accept(".maxntid") || tokens_.accept(".reqntid"))
        entry.max_threads = parse_number(tokens_.next());
      if (tokens_.accept(".minnctapersm")) tokens_.next();
    } else {
      function_->result = operand(result);
      function_->return_address = operand("return address");
    }
    labels_[name] = here();
    if (!tokens_.accept(";")) parse_block();
  }

  void parse_block() {
    tokens_.expect("{");
    while (!tokens_.accept("}")) {
      if (tokens_.peek() == "{") {
        parse_block();
      } else if (tokens_.accept(".shared")) {
        parse_array(true);
      } else if (tokens_.accept(".reg") || tokens_.accept(".param") || tokens_.accept(".pragma")) {
        tokens_.skip_past(";");
      } else if (tokens_.peek().starts_with("$L")) {
        labels_[tokens_.next()] = here();
        tokens_.expect(":");
      } else {
        parse_instruction();
      }
    }
  }

  void parse_instruction() {
    Instruction instruction = {.text = tokens_.rest_of_statement()};
    if (tokens_.accept("@")) {
      instruction.is_guarded = true;
      instruction.guard_value = !tokens_.accept("!");
      instruction.guard = operand(tokens_.next());
    }
    const std::string_view word = tokens_.next();
    if (word == "bra" || word == "bra.uni") {
      add_jump(instruction, tokens_.next());
    } else if (word == "call.uni") {
      parse_call(instruction);
    } else if (word == "ret") {
      instruction.flow = function_->return_address ? Flow::jump_indirect : Flow::exit;
      instruction.target = function_->return_address.value_or(0);
      program_.code.push_back(instruction);
    } else if (word == "bar.sync") {
      tokens_.expect("0");
      instruction.flow = Flow::barrier;
      program_.code.push_back(instruction);
    } else {
      add(instruction, parse_statement(word));
    }
    tokens_.expect(";");
  }

  Statement parse_statement(std::string_view word) {
    Statement statement = {.opcode = word.substr(0, word.find('.'))};
    for (word.remove_prefix(statement.opcode.size()); !word.empty();) {
      const std::string_view modifier = word.substr(1, word.find('.', 1) - 1);
      word.remove_prefix(modifier.size() + 1);
      if (const std::optional<Type> type = parse_type(modifier)) {
        statement.types.push_back(*type);
      } else {
        statement.modifiers.push_back(modifier);
      }
    }
    statement.starts_with_braces = tokens_.peek() == "{";
    for (int addresses = 0; tokens_.peek() != ";";) {
      const std::string_view token = tokens_.next();
      if (token == "+") {
        (addresses > 1 ? statement.source_offset : statement.offset) =
            static_cast<std::int64_t>(parse_number(tokens_.next()));
      } else if (token == "!" || token == "|") {
        statement.modifiers.push_back(token);
      } else if (token == "[") {
        ++addresses;
        if (tokens_.peek().starts_with('%') || symbols_.contains(tokens_.peek()))
          statement.parameters = &program_.parameters;
      } else if (token.find_first_of(",{}]") != 0) {
        statement.operands.push_back(operand(token));
      }
    }
    return statement;
  }

  void parse_call(const Instruction& call) {
    const auto copy = [&](Operand to, Operand from) {
      add(call, {.opcode = "mov", .types = {Type()}, .operands = {to, from}});
    };
    tokens_.expect("(");
    const Operand result = operand(tokens_.next());
    tokens_.skip_past(",");
    const std::string_view name = tokens_.next();
    const Function& callee = functions_.at(name);
    tokens_.skip_past("(");
    for (const Operand parameter : callee.parameters) {
      copy(parameter, operand(tokens_.next()));
      tokens_.next();
    }
    copy(callee.return_address.value(), constant(here() + 2));
    add_jump(call, name);
    copy(result, callee.result);
  }

  void add_jump(Instruction instruction, std::string_view label) {
    jumps_.emplace_back(here(), label);
    instruction.flow = Flow::jump;
    program_.code.push_back(std::move(instruction));
  }

  void add(Instruction instruction, Statement statement) {
    instruction.action = decode_tensor_core(statement);
    for (const auto decode : {decode_movement, decode_float, decode_integer}) {
      if (!instruction.action && !statement.types.empty()) instruction.action = decode(statement);
    }
    if (!instruction.action || !statement.modifiers.empty()) {
      throw Fault(CUDA_ERROR_INVALID_PTX, "unknown instruction `{}`", instruction.text);
    }
    const bool is_about_groups = statement.opcode == "cp" && statement.operands.size() < 2;
    if (statement.opcode == "shfl" || statement.opcode == "mma" || statement.opcode == "ldmatrix" ||
        is_about_groups)
      instruction.flow = Flow::together;
    program_.shared_granule = std::min(program_.shared_granule, statement.shared_bytes);
    program_.code.push_back(std::move(instruction));
  }

  Program& program_;
  Tokens tokens_;
  std::unordered_map<std::string_view, Operand> symbols_ = {
      {"%tid.x", thread_x}, {"%ctaid.x", block_x}, {"%ctaid.y", block_y}, {"%nctaid.x", grid_width}};
  std::unordered_map<Word, Operand> numbers_;
  std::map<std::string_view, Function> functions_;
  Function* function_ = nullptr;
  std::unordered_map<std::string_view, int> labels_;
  std::vector<std::pair<int, std::string_view>> jumps_;
};

}  // namespace

Program::Program(std::string ptx, Memory& global) : text(std::move(ptx)), global(global) {
  Parser(*this).parse_module();
}

Program::~Program() {
  for (const Word table : tables) global.free(table);
}

}  // namespace frit::simulator
